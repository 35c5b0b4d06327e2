#include "tests/tools/pump/frames.hpp"

#include <map>
#include <random>

#include <fmt/format.h>

#include "user/common/error.hpp"

namespace weir::pump {
namespace {

/// TCP's header and six bytes, which fill the smallest frame.
constexpr std::uint8_t segment_size = 26;

void append(Blank& blank, std::initializer_list<std::uint8_t> bytes, std::size_t zeros = 0) {
    for (const std::uint8_t byte : bytes)
        blank.bytes.push_back(byte);
    blank.bytes.resize(blank.bytes.size() + zeros);
}

void append_addresses(Blank& blank) {
    append(blank, {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1});
}

/// The headers from the outer EtherType to the inner frame's MAC addresses.
void append_tunnel(Blank& blank) {
    constexpr std::uint8_t datagram_size = 8 + 8 + 14 + 20 + segment_size;
    append(blank, {0x08, 0x00});
    append(blank, {0x45, 0, 0, 20 + datagram_size, 0, 0, 0, 0, 64, 17, 0, 0});
    append(blank, {192, 0, 2, 1, 192, 0, 2, 2});
    append(blank, {0xc0, 0, 0x12, 0xb5, 0, datagram_size, 0, 0}); // To port 4789.
    append(blank, {0x08, 0, 0, 0, 0, 0, 1, 0});
    append_addresses(blank);
}

void append_ipv4(Blank& blank) {
    append(blank, {0x08, 0x00});
    append(blank, {0x45, 0, 0, 20 + segment_size, 0, 0, 0, 0, 64}, 11);
}

void append_ipv6(Blank& blank) {
    append(blank, {0x86, 0xdd});
    append(blank, {0x60, 0, 0, 0, 0, segment_size, 0, 64});
    append(blank, {0x20, 0x01, 0x0d, 0xb8}, 12);
    append(blank, {0x20, 0x01, 0x0d, 0xb8}, 12);
}

void append_noise(Blank& blank, std::size_t frame_size) {
    std::mt19937 noise;
    while (blank.bytes.size() < frame_size)
        blank.bytes.push_back(noise());
}

/// The kernel side fills in the name's first label and the address.
void make_answer(Blank& blank) {
    constexpr std::size_t ip = 14, udp = 34;
    blank.bytes.resize(DNS_MESSAGE);
    append(blank, {0, 7, 0x81, 0x80, 0, 1, 0, 1}, 4);
    append(blank, {4, 0, 0, 0, 0, 7, 'e', 'x', 'a', 'm', 'p', 'l', 'e', 0, 0, 1, 0, 1});
    append(blank, {0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4}, 4);
    blank.bytes[ip + 3] = blank.bytes.size() - ip;
    blank.bytes[udp + 5] = blank.bytes.size() - udp;
}

} // namespace

Blank blank_frame(std::string_view name) {
    const std::map<std::string_view, std::uint8_t> kinds{
        {"plain", FRAMES_PLAIN}, {"vlan", FRAMES_VLAN}, {"ipv6", FRAMES_IPV6},
        {"imix", FRAMES_IMIX},   {"dns", FRAMES_DNS},   {"vxlan", FRAMES_VXLAN}};
    if (!kinds.contains(name))
        throw UsageError(fmt::format("there are no frames of the kind {}; see --help", name));
    Blank blank{.kind = kinds.at(name)};
    append_addresses(blank);
    if (blank.kind == FRAMES_VXLAN)
        append_tunnel(blank);
    if (blank.kind == FRAMES_VLAN)
        append(blank, {0x81, 0x00, 0, 100});
    if (blank.kind == FRAMES_IPV6)
        append_ipv6(blank);
    else
        append_ipv4(blank);
    // UDP's length lies in TCP's sequence number, and TCP's header length in UDP's payload.
    append(blank, {0, 0, 0, 0, 0, segment_size, 0, 0, 0, 0, 0, 0, 0x50, 0, 0xff},
           segment_size - 15);
    if (blank.kind == FRAMES_IMIX)
        append_noise(blank, 1514);
    if (blank.kind == FRAMES_DNS)
        make_answer(blank);
    return blank;
}

} // namespace weir::pump
