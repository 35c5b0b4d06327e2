#include "tests/tools/packet.hpp"

#include <algorithm>
#include <utility>

namespace weir::traffic {
namespace {

void put16(std::uint8_t* at, unsigned value) {
    at[0] = value >> 8;
    at[1] = value;
}

void put32(std::uint8_t* at, std::uint32_t value) {
    put16(at, value >> 16);
    put16(at + 2, value);
}

std::uint32_t sum_of(const std::uint8_t* begin, const std::uint8_t* end) {
    std::uint32_t sum = 0;
    for (; begin < end; begin += 2)
        sum += begin[0] << 8 | begin[1];
    return sum;
}

unsigned checksum_of(std::uint32_t sum) {
    while (sum > 0xffff)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum ^ 0xffff;
}

void put_ipv4(std::uint8_t* at, const Packet& packet, unsigned payload) {
    at[0] = 0x45;
    put16(at + 2, 20 + payload);
    put16(at + 6, 0x4000);
    at[8] = 64;
    at[9] = static_cast<std::uint8_t>(packet.protocol);
    put32(at + 12, packet.src);
    put32(at + 16, packet.dst);
    put16(at + 10, checksum_of(sum_of(at, at + 20)));
}

void put_ipv6(std::uint8_t* at, const Packet& packet, unsigned payload) {
    at[0] = 0x60;
    put16(at + 4, payload);
    at[6] = packet.protocol == Protocol::icmp ? 58 : static_cast<std::uint8_t>(packet.protocol);
    at[7] = 64;
    put32(at + 8, 0x20010db8);
    put32(at + 20, packet.src);
    put32(at + 24, 0x20010db8);
    put32(at + 36, packet.dst);
}

/// Returns the place of the checksum.
std::uint8_t* put_transport(std::uint8_t* at, const Packet& packet, unsigned length) {
    if (packet.protocol == Protocol::icmp) {
        put16(at, packet.sport << 8 | packet.dport);
        return at + 2;
    }
    put16(at, packet.sport);
    put16(at + 2, packet.dport);
    if (packet.protocol == Protocol::udp) {
        put16(at + 4, length);
        return at + 6;
    }
    put32(at + 4, packet.sequence);
    put32(at + 8, packet.acknowledged);
    put16(at + 12, (packet.has_mss ? 0x6000 : 0x5000) | packet.flags);
    if (packet.has_mss)
        put32(at + 20, 0x020405b4);
    put16(at + 14, 0xffff);
    return at + 16;
}

std::uint32_t pseudo_header_sum(const std::uint8_t* ip, const Packet& packet, unsigned length) {
    if (packet.ipv6)
        return sum_of(ip + 8, ip + 40) + ip[6] + length;
    return packet.protocol == Protocol::icmp ? 0 : sum_of(ip + 12, ip + 20) + ip[9] + length;
}

} // namespace

Packet Packet::reversed() const {
    Packet reply = *this;
    std::swap(reply.src, reply.dst);
    std::swap(reply.sport, reply.dport);
    return reply;
}

Frame frame_of(const Packet& packet) {
    Frame frame{.size = std::max(packet.size, packet.header_size())};
    std::uint8_t* const link = frame.head.data();
    std::uint8_t* const end = link + frame.head.size();
    std::uint8_t* const ip = link + 14;
    std::uint8_t* const transport = ip + (packet.ipv6 ? 40 : 20);

    // The smallest frames are padded, so that a SYN carries no data.
    const bool padded = frame.size <= 60 && packet.protocol == Protocol::tcp;
    const unsigned payload = padded ? 0 : frame.size - packet.header_size();
    const unsigned length = packet.header_size() - (transport - link) + payload;

    link[0] = link[6] = 2; // To 02:00:00:00:00:02 from 02:00:00:00:00:01.
    link[5] = 2;
    link[11] = 1;
    put16(link + 12, packet.ipv6 ? 0x86dd : 0x0800);
    (packet.ipv6 ? put_ipv6 : put_ipv4)(ip, packet, length);
    std::uint8_t* const checksum = put_transport(transport, packet, length);
    const unsigned room = std::min<unsigned>(payload, frame.head.size() - packet.header_size());
    std::ranges::copy(packet.opening.substr(0, room), link + packet.header_size());
    const unsigned value =
        checksum_of(pseudo_header_sum(ip, packet, length) + sum_of(transport, end));
    put16(checksum, packet.protocol == Protocol::udp && value == 0 ? 0xffff : value);
    return frame;
}

} // namespace weir::traffic
