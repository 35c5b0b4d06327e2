#include "user/detect/vectors.hpp"

#include <algorithm>
#include <array>
#include <bitset>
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

const auto amplifier_set = []() noexcept {
    std::bitset<65536> ports;
    for (const Amplifier& each : amplifiers)
        ports[each.port] = true;
    return ports;
}();

} // namespace

bool is_amplifier(std::uint16_t port) {
    return amplifier_set[port];
}

std::string vector_name(std::uint32_t id) {
    constexpr std::array names{"syn",           "syn-ack",  "ack",        "rst",
                               "fin-null-xmas", "udp",      "reflection", "icmp",
                               "fragments",     "other-ip", "requests",   "connections"};
    const std::string name = names.at(id >> 16);
    const auto* service = std::ranges::find(amplifiers, id & 0xffff, &Amplifier::port);
    return service == amplifiers.end() ? name : std::string(service->name) + "-" + name;
}

} // namespace weir::detect
