#include "user/probe/netlink.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <limits>

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "user/common/error.hpp"
#include "user/probe/probe.hpp"

namespace weir {
namespace {

std::shared_ptr<mnl_socket> open_netlink(int flags, unsigned groups) {
    mnl_socket* opened = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | flags);
    if (opened == nullptr)
        throw SystemError("cannot open a netlink socket");
    std::shared_ptr<mnl_socket> socket(opened, &mnl_socket_close);
    if (mnl_socket_bind(opened, groups, MNL_SOCKET_AUTOPID) != 0)
        throw SystemError("cannot bind a netlink socket");
    return socket;
}

/// One reply: its fixed header, and its attributes by type.
template <typename Header>
struct Reply {
    const Header* header = nullptr;
    std::array<const nlattr*, 64> attributes{};

    [[nodiscard]] std::uint32_t number(int type) const {
        return attributes[type] != nullptr ? mnl_attr_get_u32(attributes[type]) : 0;
    }
};

template <typename Header>
using Visitor = std::function<void(const Reply<Header>&)>;

template <typename Header>
int visit_reply(const nlmsghdr* message, void* visitor) {
    Reply<Header> reply{static_cast<const Header*>(mnl_nlmsg_get_payload(message))};
    const auto keep = [](const nlattr* attribute, void* data) -> int {
        auto& attributes = static_cast<Reply<Header>*>(data)->attributes;
        if (mnl_attr_get_type(attribute) < attributes.size())
            attributes[mnl_attr_get_type(attribute)] = attribute;
        return MNL_CB_OK;
    };
    mnl_attr_parse(message, sizeof(Header), keep, &reply);
    (*static_cast<Visitor<Header>*>(visitor))(reply);
    return MNL_CB_OK;
}

/// Asks about the interface of that name, or else for everything of the type.
template <typename Header>
void ask_kernel(std::uint16_t type, Visitor<Header> visitor, const std::string& name = {}) {
    std::vector<char> buffer(32768);
    nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | (name.empty() ? NLM_F_DUMP : NLM_F_ACK);
    mnl_nlmsg_put_extra_header(request, sizeof(Header));
    if (!name.empty())
        mnl_attr_put_strz(request, IFLA_ALT_IFNAME, name.c_str());

    const auto socket = open_netlink(0, 0);
    ssize_t status = mnl_socket_sendto(socket.get(), request, request->nlmsg_len);
    while (status > 0) {
        status = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
        if (status > 0)
            status = mnl_cb_run(buffer.data(), status, 0, 0, visit_reply<Header>, &visitor);
    }
    // EINTR: the list changed while it was read, and a notice of that change follows.
    if (status < 0 && errno != ENODEV && errno != EINTR)
        throw SystemError("cannot ask the kernel about interfaces");
}

Interface interface_of(const Reply<ifinfomsg>& reply) {
    Interface interface {
        .name = mnl_attr_get_str(reply.attributes[IFLA_IFNAME]), .index = reply.header->ifi_index,
        .hardware_type = reply.header->ifi_type,
        .running = (reply.header->ifi_flags & IFF_RUNNING) != 0,
        .has_master = reply.number(IFLA_MASTER) != 0
    };
    if (const nlattr* attribute = reply.attributes[IFLA_STATS64]) {
        rtnl_link_stats64 counts{};
        std::memcpy(&counts, mnl_attr_get_payload(attribute),
                    std::min<std::size_t>(sizeof counts, mnl_attr_get_payload_len(attribute)));
        // Not rx_dropped, which also holds what the stack discards after weir has counted it.
        // Drivers give one overrun as a FIFO error, an over error, or both.
        interface.lost =
            counts.rx_missed_errors + std::max(counts.rx_fifo_errors, counts.rx_over_errors);
    }
    return interface;
}

int interface_of_route(const Reply<rtmsg>& route) {
    if (const nlattr* hops = route.attributes[RTA_MULTIPATH])
        return static_cast<const rtnexthop*>(mnl_attr_get_payload(hops))->rtnh_ifindex;
    return static_cast<int>(route.number(RTA_OIF));
}

} // namespace

std::optional<Interface> find_interface(const std::string& name) {
    constexpr std::size_t longest_name = 127;
    std::optional<Interface> found;
    if (!name.empty() && name.size() <= longest_name)
        ask_kernel<ifinfomsg>(
            RTM_GETLINK, [&](const auto& reply) { found = interface_of(reply); }, name);
    return found;
}

std::vector<InterfaceAddress> addresses_of(int index) {
    std::vector<InterfaceAddress> addresses;
    ask_kernel<ifaddrmsg>(RTM_GETADDR, [&](const Reply<ifaddrmsg>& reply) {
        const ifaddrmsg& header = *reply.header;
        const nlattr* local = reply.attributes[IFA_LOCAL];
        const nlattr* bytes = local != nullptr ? local : reply.attributes[IFA_ADDRESS];
        if (static_cast<int>(header.ifa_index) != index || bytes == nullptr ||
            (header.ifa_family != AF_INET && header.ifa_family != AF_INET6))
            return;
        const Address address =
            Address::from_bytes(header.ifa_family == AF_INET ? 4 : 6, mnl_attr_get_payload(bytes));
        addresses.push_back({Network::with_prefix(address, header.ifa_prefixlen),
                             header.ifa_scope != RT_SCOPE_LINK});
    });
    return addresses;
}

std::string interface_names() {
    std::string names;
    ask_kernel<ifinfomsg>(RTM_GETLINK, [&](const auto& reply) {
        names += (names.empty() ? "" : ", ") + interface_of(reply).name;
    });
    return names;
}

std::string default_route_interface() {
    using Rank = std::tuple<bool, std::uint32_t, int>; // IPv6 last, then by metric.
    std::optional<Rank> best;
    ask_kernel<rtmsg>(RTM_GETROUTE, [&](const Reply<rtmsg>& route) {
        const rtmsg& header = *route.header;
        const Rank rank{header.rtm_family != AF_INET, route.number(RTA_PRIORITY),
                        interface_of_route(route)};
        if (header.rtm_dst_len == 0 && header.rtm_table == RT_TABLE_MAIN &&
            header.rtm_type == RTN_UNICAST && (!best || rank < *best))
            best = rank;
    });
    std::array<char, IF_NAMESIZE> name{};
    if (!best || if_indextoname(std::get<int>(*best), name.data()) == nullptr)
        throw Error("there is no default route to choose an interface by; name one with -i: " +
                    interface_names());
    return name.data();
}

InterfaceWatch::InterfaceWatch()
    : socket_(open_netlink(SOCK_NONBLOCK, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR)) {}

int InterfaceWatch::fd() const {
    return mnl_socket_get_fd(socket_.get());
}

void InterfaceWatch::clear() {
    // The notices are only a cue to look again, so losing some (ENOBUFS) does no harm.
    char ignored = 0;
    while (recv(fd(), &ignored, sizeof ignored, 0) > 0 || errno == ENOBUFS) {
    }
}

} // namespace weir
