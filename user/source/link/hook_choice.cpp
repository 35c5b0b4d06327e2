#include "user/source/link/hook_choice.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <linux/if_ether.h>
#include <net/if_arp.h>

namespace weir::source {
namespace {

bool is_xdp(Hook hook) {
    return hook == Hook::xdp || hook == Hook::xdp_generic;
}

/// Generic XDP turns off GRO only on its own device, so one below may still merge packets.
bool receives_through_another(const Interface& interface) {
    constexpr std::array kinds{"bridge", "bond", "team", "vlan", "macvlan", "ipvlan"};
    return std::ranges::count(kinds, interface.kind) > 0;
}

/// XDP turns off offloads that the host's own traffic depends on. So weir chooses it by itself only
/// for a port that the host does not use, or if packets must be dropped and tc is not to be had.
std::vector<Hook> incoming_hooks(const NetDevice& device, const Options& options, bool blocks) {
    if (options.hook != Hook::automatic)
        return {options.hook};
    if (options.drop) // A socket filter cannot drop packets.
        return {Hook::xdp, Hook::tc, Hook::xdp_generic};
    if (blocks)
        return {Hook::tc, Hook::xdp, Hook::xdp_generic};
    if (options.mirror)
        return {Hook::xdp, Hook::tc, Hook::socket, Hook::xdp_generic};
    if (device.use.empty())
        return {Hook::xdp, Hook::tc, Hook::socket};
    return {Hook::tc, Hook::socket};
}

/// tc runs before the qdisc, and so counts what a shaper or a full queue then drops.
std::vector<Hook> outgoing_hooks(const Options& options) {
    if (options.hook == Hook::tc || options.hook == Hook::socket)
        return {options.hook};
    return {Hook::socket, Hook::tc};
}

} // namespace

std::string hook_name(Hook hook) {
    constexpr std::array names{"auto", "xdp", "xdp-generic", "tc", "socket"};
    return names.at(static_cast<std::size_t>(hook));
}

bool has_ethernet_header(const Interface& interface) {
    return interface.hardware_type == ARPHRD_ETHER || interface.hardware_type == ARPHRD_LOOPBACK;
}

void require_blocking(const NetDevice& device, const Options& options) {
    constexpr std::string_view instead =
        "remove the line, and give filters.nft or flowspec.conf to a firewall or a router";
    if (options.mirror || options.drop)
        throw UsageError(fmt::format(
            "`block floods` cannot act on a mirror, which has only copies of the packets; {}",
            instead));
    if (options.hook == Hook::socket)
        throw UsageError("`block floods` cannot act with --hook socket, since a socket filter "
                         "cannot drop packets; use another hook");
    if (options.direction == Direction::out)
        throw UsageError(
            "`block floods` drops only incoming packets, so it cannot act with --direction out");
    if (device.use.empty())
        throw Error(fmt::format("`block floods` cannot act on {}, which has no routable address "
                                "and is in no bridge or bond; if it is a mirror port, {}",
                                device.interface.name, instead));
}

HookChoice choose_hooks(const NetDevice& device, const Options& options, bool blocks) {
    if (is_xdp(options.hook) && options.direction == Direction::out)
        throw UsageError("XDP sees no outgoing packets; use --hook tc or --hook socket");
    if (options.drop && options.hook == Hook::socket)
        throw UsageError("a socket filter cannot discard packets; use another hook with --drop");
    if (options.drop && !device.use.empty())
        throw UsageError(fmt::format(
            "--drop would cut off {}, which has {}; it is only for a dedicated mirror port",
            device.interface.name, device.use));

    if (options.direction == Direction::out)
        return {.out = outgoing_hooks(options)};
    // On lo every packet leaves and then arrives.
    if (options.mirror || options.direction == Direction::in ||
        device.interface.hardware_type == ARPHRD_LOOPBACK)
        return {.in = incoming_hooks(device, options, blocks)};
    return {incoming_hooks(device, options, blocks), outgoing_hooks(options)};
}

std::string explain_failure(const NetDevice& device, Hook hook, const SystemError& failure) {
    const int code = failure.code();
    const bool jumbo = device.interface.mtu > ETH_DATA_LEN;
    if (is_xdp(hook) && (code == EBUSY || code == EEXIST))
        return "another XDP program is attached";
    if (hook == Hook::xdp && code == EOPNOTSUPP)
        return "the driver has no native XDP, or none with these settings";
    if (hook == Hook::xdp && (code == ERANGE || (code == EINVAL && jumbo)))
        return "the MTU is too large for the driver's XDP";
    if (hook == Hook::tc && code == EINVAL)
        return "this kernel lacks tc links, which came with Linux 6.6";
    if (hook == Hook::socket && code == EAFNOSUPPORT)
        return "this kernel lacks packet sockets (CONFIG_PACKET)";
    if (hook == Hook::socket && code == EPERM)
        return "a packet socket needs CAP_NET_RAW";
    return fmt::format("{} {}", hook_name(hook), failure.what());
}

std::vector<std::string> hook_warnings(const NetDevice& device, Hook hook, bool has_rule_on_tags) {
    const Interface& interface = device.interface;
    std::vector<std::string> warnings;
    if (is_xdp(hook) && has_rule_on_tags && device.driver.strips_vlan_tags)
        warnings.push_back(fmt::format("{0} strips VLAN tags before XDP, so rules that say `vlan` "
                                       "may miss them; run: ethtool -K {0} rxvlan off",
                                       interface.name));
    if (hook == Hook::xdp_generic && receives_through_another(interface))
        warnings.push_back(fmt::format("generic XDP counts as one the packets that a device under "
                                       "{} has merged; turn gro off there, or use another hook",
                                       interface.name));
    if (device.driver.name == "hv_netvsc" && device.driver.has_lro)
        warnings.push_back(fmt::format("{0} merges packets without saying how many, so too few are "
                                       "counted; run: ethtool -K {0} lro off",
                                       interface.name));
    constexpr std::array<unsigned, 3> bare_ip{ARPHRD_NONE, ARPHRD_RAWIP, ARPHRD_PPP};
    if (!has_ethernet_header(interface) &&
        std::ranges::count(bare_ip, interface.hardware_type) == 0)
        warnings.push_back(fmt::format("{} has hardware type {}, which weir does not know; its "
                                       "packets are read as bare IP",
                                       interface.name, interface.hardware_type));
    return warnings;
}

} // namespace weir::source
