#include "user/detect/filter/frames.hpp"

#include <cstring>

#include <linux/if_ether.h>

namespace weir::detect {
namespace {

/// A rule reads nothing after TCP's first option.
constexpr std::size_t transport_bytes = TCP_HEADER + 4;

class FrameWriter {
public:
    explicit FrameWriter(const SampledPacket& packet)
        : key_(packet.key), headers_(packet.headers), framing_(headers_.framing) {}

    void append_to(std::vector<std::uint8_t>& bytes) const {
        const std::size_t start = bytes.size(), ip = ETH_HLEN + framing_.link_bytes;
        const std::size_t transport = ip + std::max(ip_header_of(headers_), is_v6() ? 40U : 20U);
        bytes.resize(start + transport + transport_bytes);
        std::uint8_t* frame = bytes.data() + start;
        write_link(frame, ip);
        is_v6() ? write_ipv6(frame + ip) : write_ipv4(frame + ip);
        if (headers_.fragment == 0)
            write_transport(frame + transport);
    }

private:
    static void put(std::uint8_t* place, int size, std::uint32_t value) {
        for (; size-- > 0; value >>= 8)
            place[size] = static_cast<std::uint8_t>(value);
    }

    [[nodiscard]] bool is_v6() const { return key_.family == FLOW_IPV6; }
    [[nodiscard]] std::uint8_t first_protocol() const {
        return framing_.has_extension != 0 ? framing_.extension : key_.proto;
    }

    void write_link(std::uint8_t* frame, std::size_t ip) const {
        if (framing_.vlans == 2)
            put(frame + ETH_HLEN + 2, 2, ETH_P_8021Q);
        put(frame + ip - 2, 2, is_v6() ? ETH_P_IPV6 : ETH_P_IP);
        if (framing_.link_bytes > 0)
            put(frame + ETH_HLEN - 2, 2, framing_.link_type);
    }

    void write_ipv4(std::uint8_t* ip) const {
        ip[0] = 0x40 | std::min<std::uint8_t>(framing_.ip_words, 15);
        put(ip + 2, 2, headers_.length);
        put(ip + 6, 2, headers_.fragment);
        ip[8] = headers_.ttl;
        ip[9] = first_protocol();
        std::memcpy(ip + 12, key_.src, 4);
        std::memcpy(ip + 16, key_.dst, 4);
    }

    void write_ipv6(std::uint8_t* ip) const {
        ip[0] = 0x60;
        put(ip + 4, 2, std::max(headers_.length - 40, 0));
        ip[6] = first_protocol();
        ip[7] = headers_.ttl;
        std::memcpy(ip + 8, key_.src, 16);
        std::memcpy(ip + 24, key_.dst, 16);
        if (framing_.has_extension == 0)
            return;
        ip[40] = framing_.next_header;
        ip[41] = framing_.extension_length;
        put(ip + 42, 2, headers_.fragment << 3);
    }

    void write_transport(std::uint8_t* header) const {
        if (key_.proto == PROTO_ICMP || key_.proto == PROTO_ICMPV6)
            return put(header, 2, key_.sport << 8 | (key_.dport & 0xff));
        put(header, 2, key_.sport);
        put(header + 2, 2, key_.dport);
        put(header + 4, 4, headers_.sequence);
        header[12] = headers_.tcp_header / 4 << 4;
        header[13] = headers_.tcp_flags;
        put(header + 14, 2, headers_.window);
        put(header + TCP_HEADER, 4, headers_.first_option);
    }

    const flow_key& key_;
    const Headers& headers_;
    const Framing& framing_;
};

std::uint8_t typical_flags(Vector vector) {
    switch (vector) {
    case Vector::syn:
        return FLAG_SYN;
    case Vector::syn_ack:
        return FLAG_SYN | FLAG_ACK;
    case Vector::rst:
        return FLAG_RST;
    case Vector::stealth:
        return FLAG_FIN;
    default:
        return FLAG_ACK;
    }
}

} // namespace

Headers typical_headers(const WeightedFlow& flow, unsigned link_bytes) {
    const bool ipv6 = flow.key.family == FLOW_IPV6;
    const std::uint64_t before_ip = ETH_HLEN + link_bytes;
    Headers headers{.framing = {.ip_words = static_cast<std::uint8_t>(ipv6 ? 10 : 5)}, .ttl = 64};
    headers.length = std::clamp<std::uint64_t>(flow.mean_size(), before_ip, UINT16_MAX) - before_ip;
    if (flow.vector == Vector::fragments) {
        headers.fragment = ETH_DATA_LEN / 8;
        if (ipv6)
            headers.framing = {.ip_words = 12,
                               .has_extension = 1,
                               .extension = PROTO_FRAGMENT,
                               .next_header = flow.key.proto};
    } else if (flow.key.proto == PROTO_TCP) {
        // These are Linux's: a window of 44 segments, and five options of which the MSS is first.
        const bool opens = flow.vector == Vector::syn || flow.vector == Vector::syn_ack;
        headers.tcp_flags = typical_flags(flow.vector);
        headers.window = 64240;
        headers.sequence = mix64(flow.key.sport + flow.own.bytes);
        headers.tcp_header = opens ? 40 : TCP_HEADER;
        headers.first_option = opens ? 0x020405b4 : 0;
        headers.has_mss = opens ? 1 : 0;
        headers.length = opens ? ip_header_of(headers) + headers.tcp_header : headers.length;
    }
    return headers;
}

Expression::Expression(const std::string& text) {
    if (!text.empty())
        classifier_.emplace(filters::Rules{.selector = text}, filters::Dialect{.literal = true},
                            filters::Strategy::plain);
}

bool Expression::matches(std::span<const std::uint8_t> frame) const {
    const auto size = static_cast<std::uint32_t>(frame.size());
    counter unused{};
    return classifier_ &&
           classifier_
               ->classify({.data = frame.data(), .captured = size, .length = size}, {&unused, 1})
               .selected;
}

Frames::Frames(PacketSpan packets) : packets_(packets), starts_{0} {
    for (const SampledPacket& packet : packets) {
        FrameWriter(packet).append_to(bytes_);
        starts_.push_back(bytes_.size());
    }
}

PacketSample Frames::choose(const Expression& expression, bool is_match) const {
    PacketSample chosen;
    for (std::size_t i = 0; i < packets_.size(); ++i)
        if (expression.matches(
                std::span(bytes_).subspan(starts_[i], starts_[i + 1] - starts_[i])) == is_match)
            chosen.push_back(packets_[i]);
    return chosen;
}

} // namespace weir::detect
