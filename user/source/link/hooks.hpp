// Puts the data path on an interface, by the best hooks that the kernel grants. Each attachment is
// a descriptor, so nothing outlives the process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user/source/kernel/datapath.hpp"
#include "user/source/link/hook_choice.hpp"

namespace weir::source {

class Hooks {
public:
    /// Attaches the data path, and gives the interface that number in its counters. Throws Error or
    /// UsageError.
    Hooks(const Interface& interface, std::size_t number, const Options& options,
          Datapath& datapath);

    /// Loads the programs that move_to() needs, so that a failure comes before anything has moved.
    void prepare(Datapath& datapath) const;
    /// Swaps each program in one step, with no packet missed and no driver reset.
    void move_to(Datapath& datapath) const;

    [[nodiscard]] const NetDevice& device() const { return device_; }
    /// The one for incoming packets, if they are counted.
    [[nodiscard]] Hook hook() const { return hook_; }
    /// Why it is not a better one; empty if none was tried.
    [[nodiscard]] const std::string& fallback() const { return fallback_; }
    /// False once the interface has been away, even if it is back with the same index.
    [[nodiscard]] bool is_intact() const;
    /// What may make the counts differ from the wire.
    [[nodiscard]] std::vector<std::string> warnings(const Config& config) const;

private:
    struct Attachment {
        Hook hook;
        direction way;
        Fd fd; ///< A BPF link or a packet socket.
    };

    Hook attach(const std::vector<Hook>& candidates, direction way, const Options& options,
                Datapath& datapath);

    NetDevice device_;
    std::size_t number_;
    Hook hook_ = Hook::automatic;
    std::string fallback_, outgoing_fallback_;
    std::vector<Attachment> attachments_;
    interface_state description_{};
    Fd promiscuous_;
};

/// The reason, if this process cannot use the hook on any interface. It attaches nothing.
std::optional<std::string> obstacle_to(Hook hook, Datapath& datapath);

/// See NetDevice::use.
std::string use_of(const Interface& interface);

} // namespace weir::source
