#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user/source/link/hooks.hpp"
#include "user/source/link/ipsec.hpp"

namespace weir::source {

/// An interface, known by its name, through going down, vanishing and coming back.
class WatchedInterface {
public:
    /// Attaches, or throws Error.
    WatchedInterface(const Options& options, std::size_t number, Datapath& datapath);

    /// Looks at the interface again, and attaches again if it is a new one or has been away.
    void refresh(Datapath& datapath, std::vector<Event>& events);

    /// Readies a second datapath for this interface; throws if it cannot be used.
    void prepare(Datapath& datapath) const;
    void move_to(Datapath& datapath);

    /// Adds its name, hook, drops since last time, networks and warnings.
    void describe(Sample& sample, const IpsecTunnels& tunnels);
    [[nodiscard]] std::string greeting() const;

private:
    void attach(const Interface& interface, Datapath& datapath);
    void note_drops(const Interface& interface);
    [[nodiscard]] bool counts_incoming() const {
        return hooks_ && options_.direction != Direction::out;
    }

    const Options& options_;
    std::size_t number_;
    std::string name_;
    std::optional<Interface> interface_;
    std::optional<Hooks> hooks_;
    std::string failure_;       ///< Why the interface that came back is not counted.
    std::uint32_t ifindex_ = 0; ///< Of the device that was last counted.
    DropMeter drops_;
    std::uint64_t dropped_ = 0;
    std::vector<Network> networks_;
    std::vector<std::string> warnings_;
};

} // namespace weir::source
