#include "user/detect/vectors.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <functional>
#include <string_view>

namespace weir::detect {
namespace {

struct Amplifier {
    std::uint16_t port;
    std::string_view name;
};

// Those that have been seen in attacks, as in CISA's alert TA14-017A and its updates.
constexpr std::array<Amplifier, 20> amplifiers{{
    {17, "qotd"},     {19, "chargen"}, {53, "dns"},         {69, "tftp"},
    {111, "portmap"}, {123, "ntp"},    {137, "netbios"},    {161, "snmp"},
    {389, "cldap"},   {427, "slp"},    {520, "rip"},        {1434, "mssql"},
    {1900, "ssdp"},   {3283, "ard"},   {3389, "rdp"},       {3702, "ws-discovery"},
    {5353, "mdns"},   {5683, "coap"},  {10001, "ubiquiti"}, {11211, "memcached"},
}};

// SNMP traps, syslog, NetFlow, IPFIX, VXLAN, Geneve, sFlow, StatsD, GELF and collectd. A tunnel's
// two directions have unrelated source ports.
constexpr std::array<std::uint16_t, 13> collectors{162,  514,  2055, 4739, 4789,  6081, 6343,
                                                   8125, 8472, 9995, 9996, 12201, 25826};

// DNS, DHCP, NTP, QUIC, IKE, OpenVPN, RADIUS, STUN, SIP and WireGuard.
constexpr std::array<std::uint16_t, 14> popular{53,   67,   123,  443,  500,  853,   1194,
                                                1812, 1813, 3478, 4500, 5060, 19302, 51820};

using PortSet = std::bitset<65536>;

template <typename Projection = std::identity>
PortSet set_of(const auto& entries, Projection port = {}) noexcept {
    PortSet set;
    for (const auto& entry : entries)
        set[std::invoke(port, entry)] = true;
    return set;
}

const PortSet amplifier_set = set_of(amplifiers, &Amplifier::port);
const PortSet collector_set = set_of(collectors);
const PortSet popular_set = set_of(popular);

} // namespace

bool is_amplifier(std::uint16_t port) {
    return amplifier_set[port];
}

bool is_collector(std::uint16_t port) {
    return collector_set[port];
}

bool is_popular(std::uint16_t port) {
    return popular_set[port];
}

std::string vector_name(std::uint32_t id) {
    constexpr std::array names{"syn", "syn-ack",    "ack",  "rst",       "fin-null-xmas",
                               "udp", "reflection", "icmp", "fragments", "other-ip"};
    const std::string name = names.at(id >> 16);
    const auto* service = std::ranges::find(amplifiers, id & 0xffff, &Amplifier::port);
    return service == amplifiers.end() ? name : std::string(service->name) + "-" + name;
}

} // namespace weir::detect
