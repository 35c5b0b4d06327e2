#include "tests/tools/scenes/wire.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <netinet/in.h>

namespace weir::scenes {
namespace {

using Header = Packet::Header;

constexpr int ethernet_size = 14, least_frame = 60;

/// Differs from one packet to the next, as a sequence number or an IP identifier does.
std::uint32_t arbitrary(double time) {
    return static_cast<std::uint64_t>(time * 1e6) * 0x9e3779b97f4a7c15 >> 32;
}

Packet reversed(Packet packet, double delay) {
    packet.time += delay;
    std::swap(packet.from, packet.to);
    return packet;
}

/// An ICMP error quotes the IP header and eight bytes more.
int quoted_size(const Packet& packet) {
    return packet.quoted ? (is_v6(packet.from.host) ? 48 : 28) : 0;
}

/// With the two bytes that pad the option.
int sack_size(const Packet& packet) {
    return packet.sack.empty() ? 0 : 4 + 4 * int(packet.sack.size());
}

int transport_size(const Packet& packet) {
    if (packet.header == Header::ip)
        return 0;
    return packet.header == Header::tcp
               ? (packet.timestamp != 0 ? 32 : 20) + (packet.mss != 0 ? 8 : 0) + sack_size(packet)
               : 8 + quoted_size(packet);
}

class FrameWriter {
public:
    explicit FrameWriter(const Packet& packet) : packet_(packet) {}

    Frame write() {
        put(6, 0x020000000002);
        put(6, sender_mac);
        for (const char byte : packet_.tags)
            put(1, static_cast<std::uint8_t>(byte));
        if (packet_.header == Header::ethernet) {
            put(2, packet_.protocol);
        } else if (packet_.header == Header::arp) {
            put_arp();
        } else {
            is_v6(packet_.from.host) ? put_ipv6() : put_ipv4();
            put_transport();
        }
        frame_.length = std::max(least_frame, used_ + packet_.size);
        frame_.captured = std::min<std::uint32_t>(frame_.length, frame_.bytes.size());
        packet_.start.copy(reinterpret_cast<char*>(frame_.bytes.data()) + used_,
                           frame_.bytes.size() - used_);
        return frame_;
    }

private:
    static constexpr std::uint64_t sender_mac = 0x020000000001;

    void put(int width, Host value) {
        for (int at = used_ + width; at-- > used_; value >>= 8)
            frame_.bytes.at(at) = static_cast<std::uint8_t>(value);
        used_ += width;
    }

    [[nodiscard]] int ttl() const {
        return packet_.ttl != 0 ? packet_.ttl : 40 + std::uint32_t(packet_.from.host) % 23;
    }

    void put_arp() {
        put(2, 0x0806);
        put(6, 0x000108000604); // For Ethernet and IPv4.
        put(2, packet_.type);
        put(6, sender_mac);
        put(4, packet_.from.host);
        put(6, 0);
        put(4, packet_.to.host);
    }

    void put_ipv4() {
        const std::optional<Packet::Fragment>& part = packet_.fragment;
        const int options = packet_.has_ip_options ? 8 : 0;
        put(4, 0x08004500 + options / 4 * 0x100);
        put(2, 20 + options + transport_size(packet_) + packet_.size);
        put(2, part ? part->id : arbitrary(packet_.time));
        put(2, part ? int{part->more} << 13 | part->offset / 8 : 0);
        put(1, ttl());
        put(1, packet_.protocol);
        put(2, 0);
        put(4, packet_.from.host);
        put(4, packet_.to.host);
        put(options, 0x0101010101010101); // Each byte is the option that does nothing.
    }

    void put_ipv6() {
        const std::optional<Packet::Fragment>& part = packet_.fragment;
        put(6, 0x86dd60000000);
        put(2, (part || packet_.has_ip_options ? 8 : 0) + transport_size(packet_) + packet_.size);
        put(1, part                     ? IPPROTO_FRAGMENT
               : packet_.has_ip_options ? IPPROTO_DSTOPTS
                                        : packet_.protocol);
        put(1, ttl());
        put(16, packet_.from.host);
        put(16, packet_.to.host);
        if (part) {
            put(2, packet_.protocol << 8);
            put(2, part->offset | int{part->more});
            put(4, part->id);
        } else if (packet_.has_ip_options) {
            put(8, Host(packet_.protocol) << 56 | Host(0x0104) << 32); // It holds only padding.
        }
    }

    void put_transport() {
        if (packet_.header == Header::ip)
            return;
        if (packet_.header == Header::icmp)
            return put_icmp();
        put(2, packet_.from.port);
        put(2, packet_.to.port);
        if (packet_.header == Header::udp) {
            put(2, 8 + (packet_.fragment ? packet_.fragment->datagram_size : packet_.size));
            return put(2, 0);
        }
        put(4, packet_.sequence);
        put(4, packet_.acknowledged);
        put(2, transport_size(packet_) / 4 << 12 | packet_.flags);
        put(2, packet_.window);
        put(4, 0);
        if (packet_.mss != 0) {
            put(4, 0x02040000 + packet_.mss);
            put(4, 0x01030307);
        }
        if (packet_.timestamp != 0) {
            put(4, 0x0101080a);
            put(4, packet_.timestamp);
            put(4, packet_.echo);
        }
        if (!packet_.sack.empty())
            put(4, 0x01010500 + sack_size(packet_) - 2);
        for (const std::uint32_t edge : packet_.sack)
            put(4, edge);
    }

    void put_icmp() {
        put(1, packet_.type);
        put(1, packet_.code);
        put(6, 0);
        if (packet_.quoted) {
            const Frame quoted = frame_of(*packet_.quoted);
            for (int at = 0; at < quoted_size(packet_); ++at)
                put(1, quoted.bytes.at(ethernet_size + at));
        }
    }

    const Packet& packet_;
    Frame frame_;
    int used_ = 0;
};

} // namespace

Host host(std::string_view text) {
    return host(Address::parse(text).value());
}

Host host(const Address& address) {
    Host number = 0;
    for (std::size_t at = 0; at < address.size(); ++at)
        number = number << 8 | address.bytes.at(at);
    return number;
}

Address address_of(Host host) {
    Address address{.version = std::uint8_t(is_v6(host) ? 6 : 4)};
    for (std::size_t at = address.size(); at-- > 0; host >>= 8)
        address.bytes.at(at) = static_cast<std::uint8_t>(host);
    return address;
}

std::string text(Host host) {
    return address_of(host).text();
}

Packets& operator+=(Packets& packets, Packet more) {
    packets.push_back(std::move(more));
    return packets;
}

Packets& operator+=(Packets& packets, const Packets& more) {
    packets.insert(packets.end(), more.begin(), more.end());
    return packets;
}

Packets operator+(Packets packets, const Packets& more) {
    packets += more;
    return packets;
}

Packet ip(double time, Host from, Host to, int protocol, int size) {
    return {time, {from}, {to}, Header::ip, protocol, size};
}

Packet tcp(double time, End from, End to, int flags, int size) {
    Packet segment{time, from, to, Header::tcp, IPPROTO_TCP, size};
    segment.flags = flags;
    segment.sequence = arbitrary(time);
    segment.acknowledged = (flags & ack) != 0 ? arbitrary(time + 1) : 0;
    return segment;
}

Packet udp(double time, End from, End to, int size) {
    return {time, from, to, Header::udp, IPPROTO_UDP, size};
}

Packet icmp(double time, Host from, Host to, int type, int code, int size) {
    const int protocol = is_v6(from) ? int{IPPROTO_ICMPV6} : int{IPPROTO_ICMP};
    Packet message{time, {from}, {to}, Header::icmp, protocol, size};
    message.type = type;
    message.code = code;
    return message;
}

Packet ping(double time, Host from, Host to, int size) {
    return icmp(time, from, to, is_v6(from) ? 128 : 8, 0, size);
}

Packet arp_request(double time, Host from, Host wanted) {
    return {.time = time, .from = {from}, .to = {wanted}, .header = Header::arp, .type = 1};
}

Packet ethernet(double time, int ethertype, int size) {
    return {.time = time, .header = Header::ethernet, .protocol = ethertype, .size = size};
}

Packet reply_to(const Packet& segment, int flags, double delay) {
    Packet reply = tcp(segment.time + delay, segment.to, segment.from, flags);
    if ((flags & syn) == 0)
        reply.sequence = segment.acknowledged;
    if ((flags & ack) != 0)
        reply.acknowledged =
            segment.sequence + segment.size + int{(segment.flags & (syn | fin)) != 0};
    return reply;
}

Packet udp_reply_to(const Packet& datagram, int size, double delay) {
    return udp(datagram.time + delay, datagram.to, datagram.from, size);
}

Packet pong(const Packet& ping, double delay) {
    Packet reply = reversed(ping, delay);
    reply.type = is_v6(ping.from.host) ? 129 : 0;
    return reply;
}

Packet arp_reply_to(const Packet& request) {
    Packet reply = reversed(request, at_once);
    reply.type = 2;
    return reply;
}

Packet bounce(const Packet& packet, Unreachable reason) {
    using Codes = std::array<std::pair<int, int>, 3>; // In the order of Unreachable.
    constexpr Codes ipv4{{{3, 3}, {3, 2}, {11, 0}}}, ipv6{{{1, 4}, {4, 1}, {3, 0}}};
    const auto [type, code] = (is_v6(packet.from.host) ? ipv6 : ipv4).at(static_cast<int>(reason));
    Packet error = icmp(packet.time + at_once, packet.to.host, packet.from.host, type, code);
    error.quoted = std::make_shared<const Packet>(packet);
    return error;
}

Packets fragments_of(const Packet& whole) {
    const int room = is_v6(whole.from.host) ? 1448 : 1480;
    const int total = transport_size(whole) + whole.size;
    const int id = arbitrary(whole.time) & 0xffff;
    Packets parts;
    for (int offset = 0; offset < total; offset += room) {
        Packet& part = parts.emplace_back(
            offset == 0 ? whole : ip(whole.time, whole.from.host, whole.to.host, whole.protocol));
        part.size = std::min(room, total - offset) - transport_size(part);
        part.fragment = Packet::Fragment{id, offset, offset + room < total, whole.size};
    }
    return parts;
}

Packets stream(double start, double seconds, double rate, int length) {
    const End from{host("192.0.2.5"), 4000}, to{host("198.19.0.1"), 5000};
    Packets packets;
    for (int number = 0; number < std::lround(seconds * rate); ++number)
        packets += udp(start + number / rate, from, to, length - 42);
    return packets;
}

Packet Connection::Side::send(double time, const Side& peer, int flags, int size) {
    Packet segment = tcp(time, end, peer.end, flags, size);
    segment.sequence = next;
    segment.acknowledged = (flags & ack) != 0 ? peer.next : 0;
    if (has_options) {
        segment.timestamp = timestamp = std::uint32_t(time * 1000) + end.port + 1;
        segment.echo = peer.timestamp;
        segment.mss = (flags & syn) != 0 ? 1460 : 0;
    }
    next += size + int{(flags & (syn | fin)) != 0};
    return segment;
}

Frame frame_of(const Packet& packet) {
    return FrameWriter(packet).write();
}

std::uint64_t bytes_of(const Packets& packets) {
    std::uint64_t bytes = 0;
    for (const Packet& packet : packets)
        bytes += frame_of(packet).length;
    return bytes;
}

} // namespace weir::scenes
