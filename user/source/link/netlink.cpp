#include "user/source/link/netlink.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <unistd.h>

#include "user/common/error.hpp"
#include "user/source/link/netlink_request.hpp"
#include "user/source/open.hpp"

namespace weir::source {
namespace {

template <typename Header>
void ask_rtnetlink(std::uint16_t type, const Visitor<Header>& visitor,
                   std::uint16_t flags = NLM_F_DUMP, const AddAttributes& describe = {}) {
    ask_kernel(NETLINK_ROUTE, type, Header{}, visitor, flags, describe);
}

std::string kind_of(const Reply<ifinfomsg>& reply) {
    const nlattr* kind = nested(reply.attributes[IFLA_LINKINFO], IFLA_INFO_KIND);
    return kind != nullptr ? nla_get_string(kind) : "";
}

/// The index of the device that this one stands on, in whichever namespace; 0 if none.
int link_of(const Reply<ifinfomsg>& reply) {
    const std::string kind = kind_of(reply);
    const bool is_peer = kind == "veth" || kind == "netkit";
    return is_peer ? 0 : static_cast<int>(reply.number(IFLA_LINK));
}

Interface interface_of(const Reply<ifinfomsg>& reply) {
    rtnl_link_stats64 counts{};
    if (const nlattr* attribute = reply.attributes[IFLA_STATS64])
        nla_memcpy(&counts, attribute, sizeof counts);
    return {.name = nla_get_string(reply.attributes[IFLA_IFNAME]),
            .index = reply.header->ifi_index,
            .hardware_type = reply.header->ifi_type,
            .enabled = (reply.header->ifi_flags & IFF_UP) != 0,
            .running = (reply.header->ifi_flags & IFF_RUNNING) != 0,
            .master = static_cast<int>(reply.number(IFLA_MASTER)),
            .lower = reply.attributes[IFLA_LINK_NETNSID] == nullptr ? link_of(reply) : 0,
            .mtu = reply.number(IFLA_MTU),
            .mac = reply.bytes(IFLA_ADDRESS),
            .kind = kind_of(reply),
            .counts = counts};
}

/// The ids by which this namespace knows others; with `own`, the one that it has for itself.
std::vector<std::uint32_t> namespace_ids(bool own) {
    std::vector<std::uint32_t> ids;
    const auto keep = [&](const Reply<rtgenmsg>& reply) {
        ids.push_back(reply.number(NETNSA_NSID));
    };
    if (own)
        ask_rtnetlink<rtgenmsg>(RTM_GETNSID, keep, 0, [](nl_msg* request) {
            nla_put_u32(request, NETNSA_PID, gettid());
        });
    else
        ask_rtnetlink<rtgenmsg>(RTM_GETNSID, keep);
    return ids;
}

int interface_of_route(const Reply<rtmsg>& route) {
    if (const nlattr* hops = route.attributes[RTA_MULTIPATH])
        return static_cast<const rtnexthop*>(nla_data(hops))->rtnh_ifindex;
    return static_cast<int>(route.number(RTA_OIF));
}

} // namespace

std::optional<Interface> find_interface(const std::string& name) {
    constexpr std::size_t longest_name = 127;
    std::optional<Interface> found;
    if (!name.empty() && name.size() <= longest_name)
        ask_rtnetlink<ifinfomsg>(
            RTM_GETLINK, [&](const auto& reply) { found = interface_of(reply); }, 0,
            [&](nl_msg* request) { nla_put_string(request, IFLA_ALT_IFNAME, name.c_str()); });
    return found;
}

std::vector<Interface> all_interfaces() {
    std::vector<Interface> all;
    ask_rtnetlink<ifinfomsg>(RTM_GETLINK,
                             [&](const auto& reply) { all.push_back(interface_of(reply)); });
    return all;
}

std::vector<InterfaceAddress> addresses_of(int index) {
    std::vector<InterfaceAddress> addresses;
    ask_rtnetlink<ifaddrmsg>(RTM_GETADDR, [&](const Reply<ifaddrmsg>& reply) {
        const ifaddrmsg& header = *reply.header;
        const nlattr* local = reply.attributes[IFA_LOCAL];
        const nlattr* bytes = local != nullptr ? local : reply.attributes[IFA_ADDRESS];
        if ((index != any_interface && static_cast<int>(header.ifa_index) != index) ||
            bytes == nullptr || (header.ifa_family != AF_INET && header.ifa_family != AF_INET6))
            return;
        const Address address =
            Address::from_bytes(header.ifa_family == AF_INET ? 4 : 6, nla_data(bytes));
        addresses.push_back({Network::with_prefix(address, header.ifa_prefixlen),
                             header.ifa_scope != RT_SCOPE_LINK, address});
    });
    return addresses;
}

std::optional<std::string> upper_in_another_namespace(int index) {
    for (const std::uint32_t id : namespace_ids(false)) {
        // Each namespace has its own indexes, so the namespace of the lower device must match too.
        std::vector<std::pair<std::string, std::uint32_t>> candidates;
        const auto keep = [&](const Reply<ifinfomsg>& reply) {
            if (link_of(reply) == index && reply.attributes[IFLA_LINK_NETNSID] != nullptr)
                candidates.emplace_back(interface_of(reply).name, reply.number(IFLA_LINK_NETNSID));
        };
        try {
            ask_rtnetlink<ifinfomsg>(RTM_GETLINK, keep, NLM_F_DUMP, [&](nl_msg* request) {
                nla_put_u32(request, IFLA_TARGET_NETNSID, id);
            });
            for (const auto& [name, lower_namespace] : candidates)
                if (namespace_ids(true) == std::vector{lower_namespace})
                    return name;
        } catch (const SystemError& error) {
            if (error.code() != EINVAL && error.code() != EACCES) // Gone, or another user's.
                throw;
        }
    }
    return std::nullopt;
}

bool has_second_mac(const Interface& interface) {
    bool found = false;
    const auto check = [&](const Reply<ndmsg>& entry) {
        const std::string mac = entry.bytes(NDA_LLADDR);
        const bool is_unicast = !mac.empty() && (mac[0] & 1) == 0;
        found |= entry.header->ndm_ifindex == interface.index &&
                 (entry.header->ndm_flags & NTF_SELF) != 0 && is_unicast && mac != interface.mac;
    };
    ask_kernel<ndmsg>(NETLINK_ROUTE, RTM_GETNEIGH, ndmsg{.ndm_family = AF_BRIDGE}, check);
    return found;
}

std::string interface_names() {
    std::string names;
    for (const Interface& interface : all_interfaces())
        names += (names.empty() ? "" : ", ") + interface.name;
    return names;
}

int default_route_index() {
    using Rank = std::tuple<bool, std::uint32_t, int>; // IPv6 last, then by metric.
    std::optional<Rank> best;
    ask_rtnetlink<rtmsg>(RTM_GETROUTE, [&](const Reply<rtmsg>& route) {
        const rtmsg& header = *route.header;
        const Rank rank{header.rtm_family != AF_INET, route.number(RTA_PRIORITY),
                        interface_of_route(route)};
        if (header.rtm_dst_len == 0 && header.rtm_table == RT_TABLE_MAIN &&
            header.rtm_type == RTN_UNICAST && (!best || rank < *best))
            best = rank;
    });
    return best ? std::get<int>(*best) : 0;
}

std::string default_route_interface() {
    std::array<char, IF_NAMESIZE> name{};
    if (if_indextoname(default_route_index(), name.data()) == nullptr)
        throw Error("there is no default route to choose an interface by; name one with -i: " +
                    interface_names());
    return name.data();
}

} // namespace weir::source
