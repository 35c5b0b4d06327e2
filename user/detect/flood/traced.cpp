#include "user/detect/flood/traced.hpp"

#include "bpf/parse.h"
#include "user/detect/vectors.hpp"
#include "user/services/segment.hpp"

namespace weir::detect {
namespace {

Framing framing_of(const TracedPacket& packet) {
    Framing framing{.link_type = packet.link_bytes > 0 ? packet.link_type : std::uint16_t{0},
                    .link_bytes = packet.link_bytes,
                    .ip_words = packet.ip_words};
    // Other tags are 6 bytes or longer, so up to 8 bytes that begin with a VLAN tag hold no other.
    if (is_vlan_type(framing.link_type) && packet.tag_bytes == packet.link_bytes &&
        packet.link_bytes <= 8)
        framing.vlans = packet.link_bytes / 4;
    const bool ipv6 = packet.key.family == FLOW_IPV6;
    if (const std::uint8_t first = packet.ip[ipv6 ? 6 : 9]; first != packet.key.proto) {
        framing.has_extension = 1;
        framing.extension = first;
        framing.next_header = ipv6 ? packet.ip[8] : 0;
        framing.extension_length = ipv6 ? packet.ip[9] : 0;
    }
    return framing;
}

Headers headers_of(const TracedPacket& packet) {
    Headers headers{.framing = framing_of(packet), .is_traced = 1};
    if (packet.key.family == FLOW_IPV6) {
        headers.length = std::min(40 + load_be16(packet.ip + 4), int{UINT16_MAX});
        headers.ttl = packet.ip[7];
        headers.fragment = packet.ip[6] == PROTO_FRAGMENT ? load_be16(packet.ip + 10) >> 3 : 0;
    } else {
        headers.length = load_be16(packet.ip + 2);
        headers.ttl = packet.ip[8];
        headers.fragment = load_be16(packet.ip + 6) & 0x1fff;
    }
    if (packet.is_segment()) {
        const services::Segment segment(packet);
        headers.tcp_flags = packet.tcp_flags();
        headers.tcp_header = TCP_HEADER + segment.options;
        headers.window = packet.window();
        headers.sequence = packet.sequence();
        headers.first_option =
            packet.size > TCP_HEADER ? load_be32(packet.transport + TCP_HEADER) : 0;
        headers.has_mss = segment.mss != 0 ? 1 : 0;
    }
    return headers;
}

Vector vector_of(const flow_key& key, const Headers& headers) {
    if (transport_of(key.proto) == TRANSPORT_OTHER)
        return Vector::other_ip;
    if (headers.fragment != 0)
        return Vector::fragments;
    if (key.proto == PROTO_UDP)
        return is_amplifier(key.sport) ? Vector::reflection : Vector::udp;
    if (key.proto != PROTO_TCP)
        return Vector::icmp;
    const auto has = [&](tcp_flag flag) { return (headers.tcp_flags & flag) != 0; };
    if (has(FLAG_SYN))
        return has(FLAG_ACK) ? Vector::syn_ack : Vector::syn;
    return has(FLAG_RST) ? Vector::rst : has(FLAG_ACK) ? Vector::ack : Vector::stealth;
}

std::uint64_t frame_size(const Headers& headers) {
    return ETH_HLEN + headers.framing.link_bytes + headers.length;
}

} // namespace

Traced traced_of(const TracedPacket& packet, Second now) {
    const Headers headers = headers_of(packet);
    return {{{.key = packet.key,
              .own = {1, frame_size(headers)},
              .vector = vector_of(packet.key, headers)},
             headers},
            now};
}

std::uint64_t flow_id(const WeightedFlow& flow) {
    return scramble(hash_of_key(flow.key) + (std::uint64_t{flow.vector_id()} << 32)) +
           address_hash(flow.key.src);
}

} // namespace weir::detect
