#include "user/source/link/ipsec.hpp"

#include <algorithm>

#include <net/if_arp.h>
#include <netinet/in.h> // Before the kernel's header, which then leaves out what this defines.

#include <linux/xfrm.h>

#include "user/source/link/netlink.hpp"

namespace weir::source {
namespace {

struct TunnelEnds {
    std::set<Address> plain;
    /// The ends whose policies have a mark. A vti device claims a tunnel by such a mark.
    std::set<Address> marked;
};

void add_tunnel_ends(TunnelEnds& ends, const Reply<xfrm_userpolicy_info>& policy) {
    // With an interface id, the decrypted packets arrive on an xfrm device instead.
    if (policy.header->dir == XFRM_POLICY_OUT || policy.number(XFRMA_IF_ID) != 0)
        return;
    const std::string templates = policy.bytes(XFRMA_TMPL);
    for (std::size_t at = 0; at + sizeof(xfrm_user_tmpl) <= templates.size();
         at += sizeof(xfrm_user_tmpl)) {
        xfrm_user_tmpl transform{};
        std::memcpy(&transform, &templates[at], sizeof transform);
        // In transport mode the kernel decrypts a packet without receiving it a second time.
        if (transform.mode != XFRM_MODE_TRANSPORT)
            (policy.attributes[XFRMA_MARK] != nullptr ? ends.marked : ends.plain)
                .insert(
                    Address::from_bytes(transform.family == AF_INET ? 4 : 6, &transform.id.daddr));
    }
}

std::set<std::uint32_t> interfaces_with(TunnelEnds ends) {
    if (ends.plain.empty() && ends.marked.empty())
        return {};
    const std::vector<Interface> all = all_interfaces();
    if (std::ranges::none_of(all, [](const Interface& one) { return one.kind.starts_with("vti"); }))
        ends.plain.merge(ends.marked);

    std::set<std::uint32_t> found, addressed;
    std::set<Address> unplaced = ends.plain;
    for (const Interface& interface : all) {
        if (interface.hardware_type == ARPHRD_LOOPBACK || interface.kind == "dummy")
            continue;
        for (const InterfaceAddress& own : addresses_of(interface.index)) {
            if (own.routable)
                addressed.insert(interface.index);
            if (ends.plain.contains(own.address))
                found.insert(interface.index);
            unplaced.erase(own.address);
        }
    }
    // Packets for a wildcard or for an address on lo may come in by any interface with an address.
    if (!unplaced.empty())
        found.merge(addressed);
    return found;
}

} // namespace

IpsecTunnels::IpsecTunnels() {
    try {
        watch_.emplace(NETLINK_XFRM, XFRMGRP_POLICY | XFRMGRP_EXPIRE);
    } catch (const SystemError&) { // NOLINT(*-empty-catch): this kernel has no IPsec.
    }
}

void IpsecTunnels::refresh() {
    if (!watch_)
        return;
    is_stale_ |= watch_->clear();
    if (!is_stale_)
        return;
    try {
        TunnelEnds ends;
        ask_kernel<xfrm_userpolicy_info>(
            NETLINK_XFRM, XFRM_MSG_GETPOLICY, std::uint32_t{},
            [&](const auto& policy) { add_tunnel_ends(ends, policy); });
        interfaces_ = interfaces_with(std::move(ends));
        is_stale_ = false;
    } catch (const SystemError&) { // NOLINT(*-empty-catch): the next sample tries again.
    }
}

} // namespace weir::source
