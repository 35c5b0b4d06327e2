// Ways onto an interface. Each is a descriptor, so nothing outlives the process.
#pragma once

#include <string>

#include "user/probe/datapath.hpp"

namespace weir {

std::string hook_name(Hook hook);

/// A program on one hook of one interface.
class Attachment {
public:
    /// Throws SystemError with the kernel's reason. Only tc cares for `outbound`.
    Attachment(Hook hook, bool outbound, int interface_index, Datapath& datapath);

    /// Loads what move_to() needs, which is where it could fail.
    void prepare(Datapath& datapath) const;
    /// Swaps the program in one step, with no packet missed and no driver reset.
    void move_to(Datapath& datapath) const;

private:
    [[nodiscard]] int program_of(Datapath& datapath) const;

    Hook hook_;
    bool outbound_;
    Fd fd_;
};

/// Keeps the interface promiscuous for as long as the result is open.
Fd hold_promiscuous(int interface_index);

/// Whether the device moves VLAN tags out of the frame before XDP sees it.
bool strips_vlan_tags(const std::string& interface_name);

} // namespace weir
