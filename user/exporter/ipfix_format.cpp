#include "user/exporter/ipfix_format.hpp"

#include <algorithm>
#include <array>

#include <endian.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

namespace weir::exporter {

struct IpfixRecord {
    /// What a record has besides addresses and a protocol. Each kind has one template for IPv4 and
    /// one for IPv6.
    enum class Detail { ports, icmp, prefixes };

    Flow flow;
    Detail detail = Detail::ports;
    unsigned source_prefix = 0, destination_prefix = 0;
};

namespace {

using Detail = IpfixRecord::Detail;

constexpr std::size_t largest_message = 1232; // Fits the least MTU of IPv6, so never fragmented.
constexpr std::size_t set_header_size = 4;
constexpr std::size_t messages_for_each_template = 32;
constexpr std::uint16_t ipfix_version = 10;
constexpr std::uint32_t observation_domain = 1;
constexpr std::uint16_t template_set_id = 2;
constexpr std::uint16_t first_template_id = 256;

/// A record of each shape, in the order of shape_of(), from which that shape's template is made.
const std::array<IpfixRecord, 6> shapes{{{{{.family = FLOW_IPV4}}, Detail::ports},
                                         {{{.family = FLOW_IPV4}}, Detail::icmp},
                                         {{{.family = FLOW_IPV6}}, Detail::ports},
                                         {{{.family = FLOW_IPV6}}, Detail::icmp},
                                         {{{.family = FLOW_IPV4}}, Detail::prefixes},
                                         {{{.family = FLOW_IPV6}}, Detail::prefixes}}};

std::size_t shape_of(const IpfixRecord& record) {
    const bool ipv6 = record.flow.key.family == FLOW_IPV6;
    if (record.detail == Detail::prefixes)
        return ipv6 ? 5 : 4;
    return (ipv6 ? 2 : 0) + (record.detail == Detail::icmp ? 1 : 0);
}

IpfixRecord record_of(const Flow& flow) {
    const int icmp = flow.key.family == FLOW_IPV6 ? int{IPPROTO_ICMPV6} : int{IPPROTO_ICMP};
    return {flow, flow.key.proto == icmp ? Detail::icmp : Detail::ports};
}

/// The wide side is 0.0.0.0/0 or ::/0. The totals are exact, and TCP's flags come from the sample.
IpfixRecord record_of(const Flood& flood) {
    IpfixRecord record{{flood.shared_key()}, Detail::prefixes};
    (flood.key.from_network != 0 ? record.source_prefix : record.destination_prefix) =
        flood.key.prefix;
    flow_tally& tally = record.flow.tally;
    for (const SampledFlow& each : flood.sample)
        tally += each.flow.tally;
    tally.packets = flood.traffic().packets;
    tally.bytes = flood.traffic().bytes;
    tally.l3_bytes = flood.l3_bytes;
    return record;
}

void put(std::string& out, std::uint64_t number, std::size_t size) {
    const std::uint64_t ordered = htobe64(number);
    out.append(reinterpret_cast<const char*>(&ordered) + sizeof ordered - size, size);
}

unsigned control_bits(const flow_tally& tally) {
    const bool acknowledged = tally.synack > 0 || (tally.seen & SEEN_ACK) != 0;
    return (tally.fin > 0 ? TH_FIN : 0) | (tally.syn > 0 ? TH_SYN : 0) |
           (tally.rst > 0 ? TH_RST : 0) | (acknowledged ? TH_ACK : 0);
}

void put(std::string& out, std::span<const __be32, 4> address, std::size_t size) {
    out.append(reinterpret_cast<const char*>(address.data()), size);
}

/// Calls `field(element, size, value)` for each field of the record, in order. The elements are
/// IANA's. Both the templates and the records are written from this, so they cannot disagree.
void each_field(const IpfixRecord& record, const Report& report, const auto& field) {
    constexpr std::chrono::milliseconds millisecond(1);
    const auto& [key, tally] = record.flow;
    const bool ipv6 = key.family == FLOW_IPV6;
    // With --ipfix-bytes frame, no IP bytes are counted.
    const std::uint64_t octets = report.totals.l3_bytes > 0 ? tally.l3_bytes : tally.bytes;
    const Time end = report.start + report.length;
    field(152, 8, report.start.time_since_epoch() / millisecond); // flowStartMilliseconds
    field(153, 8, end.time_since_epoch() / millisecond);          // flowEndMilliseconds
    field(2, 8, tally.packets);                                   // packetDeltaCount
    field(1, 8, octets);                                          // octetDeltaCount
    field(ipv6 ? 27 : 8, ipv6 ? 16 : 4, std::span(key.src));      // sourceIPv*Address
    field(ipv6 ? 28 : 12, ipv6 ? 16 : 4, std::span(key.dst));     // destinationIPv*Address
    field(4, 1, key.proto);                                       // protocolIdentifier
    if (record.detail == Detail::icmp) {
        field(ipv6 ? 139 : 32, 2, key.sport << 8 | key.dport); // icmpTypeCodeIPv*
    } else if (record.detail == Detail::prefixes) {
        field(ipv6 ? 29 : 9, 1, record.source_prefix);       // sourceIPv*PrefixLength
        field(ipv6 ? 30 : 13, 1, record.destination_prefix); // destinationIPv*PrefixLength
    } else {
        field(7, 2, key.sport);  // sourceTransportPort
        field(11, 2, key.dport); // destinationTransportPort
    }
    if (record.detail != Detail::icmp)
        field(6, 1, control_bits(tally)); // tcpControlBits
    // Akvorado discards a record that names no interface, or no rate of sampling.
    field(10, 4, report.sources.empty() ? 0 : report.sources.front().ifindex); // ingressInterface
    field(34, 4, 1);                                                           // samplingInterval
    field(352, 8, tally.bytes); // layer2OctetDeltaCount
}

std::size_t record_size(std::size_t shape) {
    std::size_t sum = 0;
    each_field(shapes.at(shape), {}, [&](int, std::size_t size, auto) { sum += size; });
    return sum;
}

void put_set(std::string& out, std::size_t id, std::string_view contents) {
    put(out, id, 2);
    put(out, set_header_size + contents.size(), 2);
    out += contents;
}

void put_templates(std::string& out) {
    std::string contents;
    for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
        std::string fields;
        each_field(shapes.at(shape), {}, [&](int element, std::size_t size, auto) {
            put(fields, element, 2);
            put(fields, size, 2);
        });
        put(contents, first_template_id + shape, 2);
        put(contents, fields.size() / 4, 2);
        contents += fields;
    }
    put_set(out, template_set_id, contents);
}

} // namespace

IpfixPeriod::IpfixPeriod(const Report& report, std::span<const Flow> flows,
                         std::span<const Flood> floods) {
    flow_tally exported{};
    const auto export_record = [&](const IpfixRecord& record) {
        add(record, report);
        exported += record.flow.tally;
    };
    for (const Flow& flow : flows)
        if (flow.is_ip() && flow.tally.packets > 0)
            export_record(record_of(flow));
    for (const Flood& flood : floods)
        export_record(record_of(flood));

    const Totals& totals = report.totals;
    if (totals.ip.packets > exported.packets)
        export_record(record_of(Flow{.key = {.proto = IPPROTO_RAW, .family = FLOW_IPV4},
                                     .tally = {.packets = totals.ip.packets - exported.packets,
                                               .bytes = totals.ip.bytes - exported.bytes,
                                               .l3_bytes = totals.l3_bytes - exported.l3_bytes}}));
}

void IpfixPeriod::add(const IpfixRecord& record, const Report& report) {
    std::string& out = records_.at(shape_of(record)).bytes;
    each_field(record, report, [&](int, std::size_t size, auto value) { put(out, value, size); });
    ++records_left_;
}

std::size_t IpfixPeriod::messages_left() const {
    std::size_t bytes = 0;
    for (const Records& records : records_)
        bytes += records.bytes.size() - records.taken;
    return bytes / largest_message + 1;
}

std::string IpfixPeriod::take_message(std::uint32_t sequence, Time now) {
    std::string message;
    put(message, ipfix_version, 2);
    put(message, 0, 2);
    put(message, now.time_since_epoch() / std::chrono::seconds(1), 4);
    put(message, sequence, 4);
    put(message, observation_domain, 4);
    if (messages_taken_++ % messages_for_each_template == 0)
        put_templates(message);
    for (std::size_t shape = 0; shape < records_.size(); ++shape)
        take_set(shape, message);

    std::string length;
    put(length, message.size(), 2);
    return message.replace(2, 2, length);
}

void IpfixPeriod::take_set(std::size_t shape, std::string& message) {
    Records& records = records_.at(shape);
    const std::size_t size = record_size(shape);
    const std::size_t used = std::min(message.size() + set_header_size, largest_message);
    const std::string_view contents =
        std::string_view(records.bytes)
            .substr(records.taken, (largest_message - used) / size * size);
    if (!contents.empty())
        put_set(message, first_template_id + shape, contents);
    records.taken += contents.size();
    records_left_ -= contents.size() / size;
}

} // namespace weir::exporter
