// Puts the data path on an interface, by the best hooks that the kernel grants. Each attachment is
// a descriptor, so nothing outlives the process.
#pragma once

#include <string>
#include <vector>

#include "user/source/kernel/datapath.hpp"
#include "user/source/link/hook_choice.hpp"

namespace weir::source {

/// A program on one hook of one interface.
class Attachment {
public:
    /// Throws SystemError with the kernel's reason. Only tc cares for `outbound`.
    Attachment(Hook hook, bool outbound, int interface_index, Datapath& datapath);

    /// Loads the programs that move_to() needs, so that a failure comes before anything has moved.
    void prepare(Datapath& datapath) const;
    /// Swaps the program in one step, with no packet missed and no driver reset.
    void move_to(Datapath& datapath) const;
    /// False once the kernel has detached it, as it does when the interface goes away.
    [[nodiscard]] bool is_on(int interface_index) const;

private:
    [[nodiscard]] int program_of(Datapath& datapath) const;

    Hook hook_;
    bool outbound_;
    Fd fd_;
};

struct Hooks {
    Device device;
    Hook hook = Hook::automatic; ///< The one for incoming packets, if they are counted.
    std::string fallback;        ///< Why not a better one; empty if none was tried.
    std::string outgoing_fallback;
    std::vector<Attachment> attachments;
    interface_state description{};
    Fd promiscuous;

    /// False once the interface has been away, even if it is back with the same index.
    [[nodiscard]] bool is_intact() const;
    /// What may make the counts differ from the wire.
    [[nodiscard]] std::vector<std::string> warnings(const Config& config) const;
};

/// See Device::use.
std::string use_of(const Interface& interface);

/// Attaches the datapath, and gives the interface that number in its counters.
/// Throws Error or UsageError.
Hooks attach_hooks(const Interface& interface, std::size_t number, const Options& options,
                   Datapath& datapath);

} // namespace weir::source
