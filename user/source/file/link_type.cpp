#include "user/source/file/link_type.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include <arpa/inet.h>
#include <fmt/format.h>
#include <pcap/dlt.h>
#define PCAP_DONT_INCLUDE_PCAP_BPF_H // Its bpf_insn clashes with the kernel's.
#include <pcap/pcap.h>

#include "user/source/open.hpp"

namespace weir::source {
namespace {

constexpr std::uint8_t cooked_outgoing = 4;
constexpr std::uint32_t least_pktap_size = 108, pktap_of_packet = 1;

struct LinkHeader {
    std::uint32_t size = 0;
    std::uint16_t next_type = 0;
    bool outbound = false;
    std::optional<std::uint32_t> long_wifi;
};

/// Each system has its own number for IPv6, and writes it in its own byte order.
std::uint16_t type_of_loopback(const std::uint8_t* header) {
    const int family = header[0] | header[3];
    if (family == 2)
        return ETH_P_IP;
    return family == 10 || family == 24 || family == 28 || family == 30 ? ETH_P_IPV6 : 0;
}

LinkHeader ppp_header(const std::uint8_t* start) {
    if (start[0] == 0x0f || start[0] == 0x8f) // Cisco's framing.
        return {4, load_be16(start + 2)};
    const std::uint32_t framing = start[0] == 0xff && start[1] == 0x03 ? 2 : 0;
    if ((start[framing] & 1) != 0) // A compressed protocol field.
        return {framing + 1, type_of_ppp_protocol(start[framing])};
    return {framing + 2, type_of_ppp_protocol(load_be16(start + framing))};
}

/// A number of a header, lowest byte first; 0 beyond the captured bytes.
template <typename Number>
Number little_endian_at(const view& bytes, std::uint64_t offset) {
    if (offset + sizeof(Number) > bytes.captured)
        return 0;
    Number number = 0;
    for (std::size_t byte = sizeof(Number); byte-- > 0;)
        number = number << 8 | bytes.data[offset + byte];
    return number;
}

std::uint32_t aligned(std::uint32_t size, std::uint32_t to) {
    return (size + to - 1) / to * to;
}

/// An 802.11 header at `start`. Some drivers pad it to a multiple of four bytes.
LinkHeader wifi_header(const view& bytes, std::uint32_t start, bool is_padded) {
    constexpr unsigned type = 0x000f, data = 0x0008, without_body = 0x0040, quality = 0x0080;
    constexpr unsigned four_addresses = 0x0300, encrypted = 0x4000, ordered = 0x8000;
    const unsigned control = little_endian_at<std::uint16_t>(bytes, start);
    if ((control & type) != data || (control & without_body) != 0)
        return {start, TYPE_CONTROL};
    if ((control & encrypted) != 0)
        return {start, TYPE_ENCRYPTED_WIFI};
    std::uint32_t size =
        WIFI_HEADER + ((control & four_addresses) == four_addresses ? ETH_ALEN : 0);
    if ((control & quality) != 0) {
        const bool is_aggregate = (little_endian_at<std::uint8_t>(bytes, start + size) & 0x80) != 0;
        if (is_aggregate) // Several packets, which no one flow could stand for.
            return {start, TYPE_AGGREGATED_WIFI};
        size += (control & ordered) != 0 ? 6 : 2;
    }
    size = aligned(size, is_padded ? 4 : 1);
    return {start + size, ETH_P_802_2, false,
            size > WIFI_HEADER + 2 ? std::optional(start) : std::nullopt};
}

/// The Ethernet frame that an access point would make of a parsed 802.11 frame.
void bridge_wifi(const LinkFrame& frame, std::uint32_t start, std::vector<std::uint8_t>& copy) {
    constexpr std::array<int, 4> destination{4, 16, 4, 16}, source{10, 10, 16, 24};
    const std::uint8_t* header = frame.bytes.data + start;
    const unsigned ways = header[1] & 3U; // To and from the distribution system.
    copy.assign(header + destination.at(ways), header + destination.at(ways) + ETH_ALEN);
    copy.insert(copy.end(), header + source.at(ways), header + source.at(ways) + ETH_ALEN);
    copy.insert(copy.end(), frame.bytes.data + frame.header_size + SNAP_SIZE - 2,
                frame.bytes.data + frame.bytes.captured);
}

LinkHeader radiotap_header(const view& bytes) {
    constexpr std::uint32_t has_timer = 1, has_flags = 2, has_more = 1U << 31, padded = 0x20;
    const auto present = little_endian_at<std::uint32_t>(bytes, 4);
    std::uint32_t field = 8;
    while ((little_endian_at<std::uint32_t>(bytes, field - 4) & has_more) != 0)
        field += 4;
    if ((present & has_timer) != 0)
        field = aligned(field, 8) + 8;
    const unsigned flags =
        (present & has_flags) != 0 ? little_endian_at<std::uint8_t>(bytes, field) : 0;
    return wifi_header(bytes, little_endian_at<std::uint16_t>(bytes, 2), (flags & padded) != 0);
}

/// A header that a capturing program has put before a packet of another link type.
struct Wrapper {
    std::uint32_t size = 0;
    std::uint32_t link_type = link_raw;
    bool outbound = false;
};

Wrapper nflog_wrapper(const view& bytes) {
    constexpr unsigned payload = 9, packet_header = 1, output_hook = 3, postrouting_hook = 4;
    // The attributes are in the byte order of whoever captured, and no type is above 255.
    const bool is_swapped = little_endian_at<std::uint16_t>(bytes, 6) > UINT8_MAX;
    const auto number_at = [&](std::uint32_t offset) -> unsigned {
        const auto number = little_endian_at<std::uint16_t>(bytes, offset);
        return is_swapped ? __builtin_bswap16(number) : number;
    };
    bool outbound = false;
    for (std::uint32_t at = 4; number_at(at) >= 4; at += aligned(number_at(at), 4)) {
        if (number_at(at + 2) == payload)
            return {at + 4, link_raw, outbound};
        const unsigned hook = little_endian_at<std::uint8_t>(bytes, at + 6);
        if (number_at(at + 2) == packet_header)
            outbound = hook == output_hook || hook == postrouting_hook;
    }
    return {bytes.captured};
}

std::optional<Wrapper> wrapper_of(std::uint16_t link_type, const view& bytes) {
    const auto word = [&](int offset) { return little_endian_at<std::uint32_t>(bytes, offset); };
    const auto byte = [&](int offset) { return little_endian_at<std::uint8_t>(bytes, offset); };
    switch (link_type) {
    case link_nflog:
        return nflog_wrapper(bytes);
    case link_pflog:
        return {{aligned(byte(0), 4), link_raw, byte(60) == 2}};
    case link_apple_pktap: // Others use this number too, so the header must look like PKTAP's.
        if (word(0) < least_pktap_size || word(4) != pktap_of_packet)
            return std::nullopt;
        [[fallthrough]];
    case link_pktap:
        return {{word(0), word(8), (word(36) & 2) != 0}};
    case link_ppi:
        return {{word(0) >> 16, word(4)}};
    default:
        return std::nullopt;
    }
}

std::optional<LinkHeader> link_header(std::uint16_t link_type, const view& bytes) {
    std::array<std::uint8_t, 20> start{};
    std::copy_n(bytes.data, std::min<std::size_t>(bytes.captured, start.size()), start.begin());
    switch (link_type) {
    case link_ethernet:
        return {{ETH_HLEN, load_be16(&start[12])}};
    case link_cooked:
        return {{16, load_be16(&start[14]), start[1] == cooked_outgoing}};
    case link_cooked_v2:
        return {{20, load_be16(start.data()), start[10] == cooked_outgoing}};
    case link_raw:
    case link_old_raw:
    case link_openbsd_raw:
    case link_raw_ipv4:
    case link_raw_ipv6:
        return {{0, type_of_ip_version(start[0])}};
    case link_bsd_loopback:
    case link_openbsd_loopback:
        return {{4, type_of_loopback(start.data())}};
    case link_slip:
        return {{16, type_of_ip_version(start[16]), start[0] != 0}};
    case link_ppp:
    case link_ppp_hdlc:
        return ppp_header(start.data());
    case link_cisco_hdlc:
        return {{4, load_be16(&start[2])}};
    case link_wifi:
        return wifi_header(bytes, 0, false);
    case link_radiotap:
        return radiotap_header(bytes);
    default:
        return std::nullopt;
    }
}

void remove_cooked_tags(view& bytes, std::uint32_t header_size, std::uint32_t type_offset,
                        std::uint32_t tag_bytes) {
    std::memcpy(bytes.data + type_offset, bytes.data + header_size + tag_bytes - 2, 2);
    std::memmove(bytes.data + tag_bytes, bytes.data, header_size);
    bytes.data += tag_bytes;
    bytes.captured -= tag_bytes;
}

LinkFrame parse_record(const record& header, const std::uint8_t* bytes, packet& parsed) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): parsing writes nothing
    return parse_link(header.link_type, {const_cast<__u8*>(bytes), header.captured, header.length},
                      parsed);
}

} // namespace

bool is_decodable(std::uint16_t link_type) {
    return link_header(link_type, {}).has_value();
}

int data_link_of(std::uint16_t link_type) {
    if (link_type == link_raw || link_type == link_openbsd_raw)
        return DLT_RAW;
    // Expressions on lengths and raw bytes still work on a type that libpcap does not know.
    return pcap_datalink_val_to_name(link_type) != nullptr ? link_type : DLT_USER0;
}

std::string link_type_name(std::uint16_t link_type) {
    const int data_link = data_link_of(link_type);
    const char* name = data_link == DLT_USER0 ? nullptr : pcap_datalink_val_to_name(data_link);
    return name != nullptr ? fmt::format("{} ({})", name, link_type) : std::to_string(link_type);
}

LinkFrame parse_link(std::uint16_t link_type, const view& bytes, packet& parsed) {
    LinkFrame frame{link_type, bytes};
    if (const std::optional<Wrapper> wrapper = wrapper_of(link_type, bytes)) {
        const std::uint32_t size = std::min(wrapper->size, bytes.captured);
        frame.link_type = static_cast<std::uint16_t>(wrapper->link_type);
        frame.bytes = {bytes.data + size, bytes.captured - size, bytes.size - size,
                       bytes.trusts_length};
        frame.outbound = wrapper->outbound;
    }
    // A link type that cannot be decoded has a warning of its own.
    const LinkHeader header =
        link_header(frame.link_type, frame.bytes).value_or(LinkHeader{0, TYPE_CONTROL});
    parse_from(&frame.bytes, &parsed, header.size, header.next_type,
               frame.link_type == link_ethernet);
    frame.outbound |= header.outbound;
    frame.header_size = header.size;
    frame.long_wifi = header.long_wifi;
    return frame;
}

FilterView filter_view(const LinkFrame& frame, const packet& parsed, bool literal,
                       std::vector<std::uint8_t>& copy) {
    const std::uint16_t link_type = frame.link_type;
    if (frame.long_wifi && parsed.tag_bytes >= SNAP_SIZE) {
        bridge_wifi(frame, *frame.long_wifi, copy);
        return {link_ethernet,
                {.data = copy.data(),
                 .captured = static_cast<std::uint32_t>(copy.size()),
                 .tag_bytes = parsed.tag_bytes - std::uint32_t{SNAP_SIZE}}};
    }
    view bytes = frame.bytes;
    const auto make_copy = [&] {
        copy.assign(bytes.data, bytes.data + bytes.captured);
        bytes.data = copy.data();
    };
    if ((link_type == link_cooked || link_type == link_cooked_v2) && !literal &&
        parsed.tag_bytes != 0) {
        make_copy();
        remove_cooked_tags(bytes, frame.header_size, link_type == link_cooked ? 14 : 0,
                           parsed.tag_bytes);
    } else if ((link_type == link_bsd_loopback || link_type == link_openbsd_loopback) &&
               parsed.type != 0 && bytes.captured >= 4) {
        make_copy();
        const std::uint32_t family = parsed.type == ETH_P_IP ? AF_INET : AF_INET6;
        const std::uint32_t word = link_type == link_bsd_loopback ? family : htonl(family);
        std::memcpy(bytes.data, &word, sizeof word);
    }
    return {link_type,
            {.data = bytes.data,
             .captured = bytes.captured,
             .tag_bytes = link_type == link_ethernet ? parsed.tag_bytes : 0U}};
}

FilterInput filter_input_of(const record& header, const std::uint8_t* bytes, bool literal,
                            std::vector<std::uint8_t>& copy) {
    packet parsed{};
    const LinkFrame frame = parse_record(header, bytes, parsed);
    FilterView seen = filter_view(frame, parsed, literal, copy);
    seen.frame.length = header.length;
    return {data_link_of(seen.link_type), seen.frame};
}

std::uint32_t header_size_of(const record& header, const std::uint8_t* bytes) {
    constexpr std::uint32_t icmp_header = 8;
    packet parsed{};
    const LinkFrame frame = parse_record(header, bytes, parsed);
    const bool is_ip = parsed.kind == PACKET_IP;
    // These have no payload, so the rest of the frame is padding.
    if (parsed.kind == PACKET_ARP || (is_ip && parsed.offset >= parsed.end))
        return header.captured;
    const bool is_icmp = is_ip && parsed.transport == TRANSPORT_ICMP && parsed.has_ports;
    const std::uint32_t wrapper = header.captured - frame.bytes.captured;
    return std::min<std::uint32_t>(wrapper + parsed.offset + (is_icmp ? icmp_header : 0),
                                   header.captured);
}

std::optional<flow_key> flow_of(const record& header, const std::uint8_t* bytes) {
    packet parsed{};
    parse_record(header, bytes, parsed);
    // A short snap length may have cut the ports and left the addresses.
    if (parsed.kind < PACKET_ARP && !(parsed.cut_short && parsed.key.family != FLOW_NONE))
        return std::nullopt;
    return parsed.key;
}

} // namespace weir::source
