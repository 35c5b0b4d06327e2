#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "user/common/time.hpp"

namespace weir::traffic {

/// An IPv4 address as a number. In an IPv6 packet it stands for 2001:db8::A.B.C.D.
using Host = std::uint32_t;

constexpr Host host(unsigned a, unsigned b, unsigned c, unsigned d) {
    return a << 24 | b << 16 | c << 8 | d;
}

/// The range that test namespaces own, and the only one that goes on a link.
constexpr bool is_owned(Host address) {
    return address >> 17 == host(198, 18, 0, 0) >> 17;
}

enum class Protocol : std::uint8_t { icmp = 1, tcp = 6, udp = 17 };

inline constexpr std::uint8_t fin = 0x01, syn = 0x02, rst = 0x04, psh = 0x08, ack = 0x10;
inline constexpr unsigned largest_frame = 65535;

struct Packet {
    Duration time{};
    Protocol protocol = Protocol::udp;
    bool ipv6 = false;
    Host src = 0, dst = 0;
    std::uint16_t sport = 0, dport = 0; ///< For ICMP, type and code.
    std::uint8_t flags = 0;
    std::uint32_t sequence = 0, acknowledged = 0;
    bool has_mss = false;
    unsigned size = 60;       ///< Of the frame; raised if the headers need more.
    std::string_view opening; ///< The start of the payload. The rest is zeros.

    /// From the office, 198.18.0.0/16, to elsewhere.
    [[nodiscard]] bool is_outgoing() const { return in_office(src) && !in_office(dst); }
    [[nodiscard]] unsigned header_size() const {
        return 14 + (ipv6 ? 40 : 20) + (protocol == Protocol::tcp ? 20 : 8) + (has_mss ? 4 : 0);
    }
    /// The same endpoints, the other way round.
    [[nodiscard]] Packet reversed() const;

private:
    static bool in_office(Host address) { return address >> 16 == host(198, 18, 0, 0) >> 16; }
};

/// An Ethernet frame: `head`, then zeros up to `size`.
struct Frame {
    std::array<std::uint8_t, 128> head{};
    unsigned size = 0;
};

Frame frame_of(const Packet& packet);

} // namespace weir::traffic
