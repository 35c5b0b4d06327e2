// Chooses how to count on an interface.
#pragma once

#include <string>
#include <vector>

#include "user/probe/attachment.hpp"
#include "user/probe/netlink.hpp"

namespace weir {

struct Hooks {
    Hook hook = Hook::automatic; ///< The one for incoming packets, if they are counted.
    std::string fallback;        ///< Why not a better one; empty if none was tried.
    std::vector<Attachment> attachments;
    port description{};
    Fd promiscuous;
};

/// Attaches the datapath as its port number `number`. Throws Error or UsageError.
Hooks attach_hooks(const Interface& interface, std::size_t number, const ProbeOptions& options,
                   Datapath& datapath);

/// What may make the counts differ from the wire.
std::vector<std::string> hook_warnings(const Interface& interface, Hook hook, const Config& config);

} // namespace weir
