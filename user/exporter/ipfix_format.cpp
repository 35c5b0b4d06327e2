#include "user/exporter/ipfix_format.hpp"

#include <algorithm>
#include <vector>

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

/// IANA's information elements.
enum class Element : std::uint16_t {
    octet_delta_count = 1,
    packet_delta_count = 2,
    protocol_identifier = 4,
    tcp_control_bits = 6,
    source_transport_port = 7,
    source_ipv4_address = 8,
    source_ipv4_prefix_length = 9,
    ingress_interface = 10,
    destination_transport_port = 11,
    destination_ipv4_address = 12,
    destination_ipv4_prefix_length = 13,
    source_ipv6_address = 27,
    destination_ipv6_address = 28,
    source_ipv6_prefix_length = 29,
    destination_ipv6_prefix_length = 30,
    icmp_type_code_ipv4 = 32,
    sampling_interval = 34,
    icmp_type_code_ipv6 = 139,
    flow_start_milliseconds = 152,
    flow_end_milliseconds = 153,
    layer2_octet_delta_count = 352,
};

struct TemplateField {
    Element element;
    std::uint16_t size;
};

struct Template {
    std::vector<TemplateField> fields;
    std::size_t record_size = 0;
};

Template make_template(bool ipv6, Detail detail) {
    using enum Element;
    const std::uint16_t address_size = ipv6 ? 16 : 4;
    Template made{{{flow_start_milliseconds, 8},
                   {flow_end_milliseconds, 8},
                   {packet_delta_count, 8},
                   {octet_delta_count, 8},
                   {ipv6 ? source_ipv6_address : source_ipv4_address, address_size},
                   {ipv6 ? destination_ipv6_address : destination_ipv4_address, address_size},
                   {protocol_identifier, 1}}};
    if (detail == Detail::icmp)
        made.fields.push_back({ipv6 ? icmp_type_code_ipv6 : icmp_type_code_ipv4, 2});
    else if (detail == Detail::prefixes)
        made.fields.insert(
            made.fields.end(),
            {{ipv6 ? source_ipv6_prefix_length : source_ipv4_prefix_length, 1},
             {ipv6 ? destination_ipv6_prefix_length : destination_ipv4_prefix_length, 1},
             {tcp_control_bits, 1}});
    else
        made.fields.insert(
            made.fields.end(),
            {{source_transport_port, 2}, {destination_transport_port, 2}, {tcp_control_bits, 1}});
    // Akvorado discards a record that names no interface, or no rate of sampling.
    made.fields.insert(
        made.fields.end(),
        {{ingress_interface, 4}, {sampling_interval, 4}, {layer2_octet_delta_count, 8}});
    for (const TemplateField& field : made.fields)
        made.record_size += field.size;
    return made;
}

const Template& template_of(std::size_t shape) {
    static const std::array templates{
        make_template(false, Detail::ports),    make_template(false, Detail::icmp),
        make_template(true, Detail::ports),     make_template(true, Detail::icmp),
        make_template(false, Detail::prefixes), make_template(true, Detail::prefixes)};
    return templates.at(shape);
}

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

void put_field(std::string& out, TemplateField field, const IpfixRecord& record,
               const Report& report) {
    constexpr std::chrono::milliseconds millisecond(1);
    const Flow& flow = record.flow;
    switch (field.element) {
    case Element::flow_start_milliseconds:
        return put(out, report.start.time_since_epoch() / millisecond, field.size);
    case Element::flow_end_milliseconds:
        return put(out, (report.start + report.length).time_since_epoch() / millisecond,
                   field.size);
    case Element::packet_delta_count:
        return put(out, flow.tally.packets, field.size);
    case Element::octet_delta_count: // With --ipfix-bytes frame, no IP bytes are counted.
        return put(out, report.totals.l3_bytes > 0 ? flow.tally.l3_bytes : flow.tally.bytes,
                   field.size);
    case Element::layer2_octet_delta_count:
        return put(out, flow.tally.bytes, field.size);
    case Element::ingress_interface:
        return put(out, report.sources.at(0).ifindex, field.size);
    case Element::sampling_interval:
        return put(out, 1, field.size);
    case Element::protocol_identifier:
        return put(out, flow.key.proto, field.size);
    case Element::source_transport_port:
        return put(out, flow.key.sport, field.size);
    case Element::destination_transport_port:
        return put(out, flow.key.dport, field.size);
    case Element::tcp_control_bits:
        return put(out, control_bits(flow.tally), field.size);
    case Element::icmp_type_code_ipv4:
    case Element::icmp_type_code_ipv6:
        return put(out, flow.key.sport << 8 | flow.key.dport, field.size);
    case Element::source_ipv4_prefix_length:
    case Element::source_ipv6_prefix_length:
        return put(out, record.source_prefix, field.size);
    case Element::destination_ipv4_prefix_length:
    case Element::destination_ipv6_prefix_length:
        return put(out, record.destination_prefix, field.size);
    case Element::source_ipv4_address:
    case Element::source_ipv6_address:
        out.append(reinterpret_cast<const char*>(flow.key.src), field.size);
        return;
    case Element::destination_ipv4_address:
    case Element::destination_ipv6_address:
        out.append(reinterpret_cast<const char*>(flow.key.dst), field.size);
        return;
    }
}

void put_set(std::string& out, std::size_t id, std::string_view contents) {
    put(out, id, 2);
    put(out, set_header_size + contents.size(), 2);
    out += contents;
}

void put_templates(std::string& out, std::size_t shapes) {
    std::string contents;
    for (std::size_t shape = 0; shape < shapes; ++shape) {
        put(contents, first_template_id + shape, 2);
        put(contents, template_of(shape).fields.size(), 2);
        for (const TemplateField& field : template_of(shape).fields) {
            put(contents, static_cast<std::uint16_t>(field.element), 2);
            put(contents, field.size, 2);
        }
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
    const std::size_t shape = shape_of(record);
    for (const TemplateField& field : template_of(shape).fields)
        put_field(records_.at(shape).bytes, field, record, report);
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
        put_templates(message, records_.size());
    for (std::size_t shape = 0; shape < records_.size(); ++shape)
        take_set(shape, message);

    std::string length;
    put(length, message.size(), 2);
    return message.replace(2, 2, length);
}

void IpfixPeriod::take_set(std::size_t shape, std::string& message) {
    Records& records = records_.at(shape);
    const std::size_t size = template_of(shape).record_size;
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
