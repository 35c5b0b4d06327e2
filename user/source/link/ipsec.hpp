// The kernel takes a packet out of an IPsec tunnel, and then receives it a second time on the same
// interface. A socket filter cannot tell it from a packet on the wire, so weir can only warn.
#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "user/source/link/netlink_request.hpp"

namespace weir::source {

/// Follows this namespace's IPsec policies, to know the interfaces at which tunnels end. It knows
/// of none if the kernel has no IPsec.
class IpsecTunnels {
public:
    IpsecTunnels();

    /// Looks again if a policy has changed, or after note_changed_interfaces().
    void refresh();
    void note_changed_interfaces() { is_stale_ = true; }

    [[nodiscard]] bool end_at(std::uint32_t interface_index) const {
        return interfaces_.contains(interface_index);
    }

private:
    std::optional<NetlinkWatch> watch_;
    bool is_stale_ = true;
    std::set<std::uint32_t> interfaces_;
};

} // namespace weir::source
