#include "user/detect/filter/harm.hpp"

#include <cstring>

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// The ports of a server and of its client.
constexpr std::pair<std::uint16_t, std::uint16_t> dhcp_ports{67, 68}, dhcp6_ports{547, 546};

// Lengths of IP packets.
/// What every IPv4 host must accept, and so what DNS without EDNS, DHCP and ICMP errors keep to.
constexpr std::uint16_t classic_datagram = 576;
/// An ICMPv6 error quotes as much as fits into IPv6's least MTU.
constexpr std::uint16_t longest_icmp6_error = 1280;
/// A plain NTP answer in IPv6, with a little to spare.
constexpr std::uint16_t longest_ntp_answer = 100;

/// hping3 opens with a window of 512, nmap and masscan with 1024, and Mirai with 0. A real client
/// offers room for at least a segment.
constexpr std::uint16_t largest_tool_window = 1024;

/// A conversation appears once for each vector and second, so this counts each key once.
double conversations_in(PacketSpan packets) {
    Map<flow_key> weights;
    for (const SampledPacket& packet : packets) {
        std::uint64_t& weight = weights.entry(packet.key).second;
        weight = std::max<std::uint64_t>(weight, packet.weight);
    }
    double sum = 0;
    for (const auto& [key, weight] : weights.entries())
        sum += static_cast<double>(weight);
    return sum;
}

/// An ephemeral port that the rule does not name. A real client picks a new port for each
/// connection, so its next one is such a port.
std::uint16_t another_client_port(const Rule& rule, Field field) {
    const Term* term = rule.term_on(field);
    std::uint16_t port = first_ephemeral_port;
    while (term != nullptr && std::ranges::binary_search(term->values, port))
        ++port;
    return port;
}

void set_source(SampledPacket& packet, const Address& source) {
    std::memcpy(packet.key.src, source.bytes.data(), sizeof packet.key.src);
}

/// An address that no rule lists or spares, since no packet can come from it.
Address nobody() {
    return {.bytes = {0xff, 0xff, 0xff, 0xff}};
}

/// Adds the SYNs or SYN+ACKs that are nearest to `packet`. A real one has an MSS option, a sequence
/// number of its own, and no data.
void add_openings(SampledPacket packet, PacketSample& look_alikes) {
    Headers& headers = packet.headers;
    const Headers typical = typical_headers(packet);
    ++headers.sequence;
    if (packet.vector == Vector::syn && headers.window <= largest_tool_window)
        headers.window = typical.window;
    std::vector<std::uint8_t> sizes{headers.tcp_header};
    if (headers.has_mss == 0) {
        headers.first_option = typical.first_option;
        // The sizes run from a small device's header to that of macOS.
        sizes = {24, 28, 32, 36, 40, 44, std::max<std::uint8_t>(headers.tcp_header, 24)};
    }
    for (const std::uint8_t size : sizes) {
        headers.tcp_header = size;
        headers.length = ip_header_of(headers) + size;
        look_alikes.push_back(packet);
    }
}

/// Every TCP port is taken to be in use. That no client was seen proves nothing: a capture may hold
/// only the flood, and a client whose handshake fails in the flood looks like a part of it.
void add_segments(const Rule& rule, const SampledPacket& example, PacketSample& look_alikes) {
    SampledPacket from_client = example, to_client = example;
    from_client.key.sport = another_client_port(rule, Field::source_port);
    to_client.key.dport = another_client_port(rule, Field::destination_port);
    if (rule.vector == Vector::syn)
        add_openings(from_client, look_alikes);
    else if (rule.vector == Vector::syn_ack)
        add_openings(to_client, look_alikes);
    else if (rule.vector == Vector::ack)
        look_alikes.insert(look_alikes.end(), {from_client, to_client});
}

/// Adds the packets of a service that are nearest to `packet`.
void add_uses(const Rule& rule, SampledPacket packet, const ServiceUse& use,
              PacketSample& look_alikes) {
    if (std::exchange(packet.key.proto, use.key.proto) == packet.headers.framing.next_header)
        packet.headers.framing.next_header = use.key.proto;
    packet.key.sport = use.key.sport;
    if (use.vector != Vector::icmp) // Its code may be any.
        packet.key.dport = use.key.dport;
    // The length of a resolver's next answer depends on the name, and not on its earlier answers.
    if (!use.has_steady_peers() || (use.key.sport != DNS_PORT && use.vector != Vector::fragments))
        packet.headers.length = std::clamp(packet.headers.length, use.shortest, use.longest);

    SampledPacket next_time = packet;
    if (use.vector == Vector::udp && use.is_client)
        next_time.key.dport = another_client_port(rule, Field::destination_port);
    else if (use.vector == Vector::udp)
        next_time.key.sport = another_client_port(rule, Field::source_port);
    std::vector<Address> senders = use.peers;
    if (!use.has_steady_peers())
        senders.push_back(nobody());
    for (const Address& sender : senders)
        for (SampledPacket each : {packet, next_time}) {
            set_source(each, sender);
            look_alikes.push_back(each);
        }
}

bool concerns(const Rule& rule, const ServiceUse& use) {
    return use.vector == (rule.is_udp() ? Vector::udp : rule.vector);
}

ServiceUse udp_use(std::uint16_t sport, std::uint16_t dport, bool is_client,
                   std::uint16_t longest = classic_datagram) {
    return {.key = {.sport = sport, .dport = dport, .proto = PROTO_UDP},
            .longest = longest,
            .is_client = is_client};
}

/// Errors carry path MTU discovery, and IPv6 finds its routers and neighbours by ICMP too. These
/// are the types that RFC 4890 tells firewalls to pass, but for echo, and their IPv4 counterparts.
void add_vital_icmp(bool ipv6, std::vector<ServiceUse>& uses) {
    const std::uint8_t protocol = ipv6 ? PROTO_ICMPV6 : PROTO_ICMP;
    using Types = std::vector<std::uint16_t>;
    for (const std::uint16_t type : ipv6 ? Types{1, 2, 3, 4, 133, 134, 135, 136} : Types{3, 11, 12})
        uses.push_back({.key = {.sport = type, .proto = protocol},
                        .longest = ipv6 ? longest_icmp6_error : classic_datagram,
                        .vector = Vector::icmp,
                        .is_client = true});
}

} // namespace

Harm::Honest::Honest(PacketSpan packets)
    : frames(packets), conversations(conversations_in(packets)),
      bytes(static_cast<double>(traffic_of(packets).bytes)) {}

double Harm::Honest::share_hit_by(const Expression& filter) const {
    const PacketSample hit = frames.matching(filter);
    return hit.empty()
               ? 0
               : std::max(conversations_in(hit) / conversations,
                          static_cast<double>(traffic_of(hit).bytes) / std::max(bytes, 1.0));
}

Harm::Harm(const Attack& attack, PacketSpan recent, PacketSpan suffered)
    : attack_(attack), whole_(attack.honest), recent_(recent), suffered_(suffered) {}

bool Harm::is_peer(const Address& host) const {
    return attack_.peers.size() >= Attack::most_peers ||
           std::ranges::binary_search(attack_.peers, host) ||
           std::ranges::any_of(attack_.services, [&](const ServiceUse& use) {
               return use.vector != Vector::icmp && std::ranges::count(use.peers, host) > 0;
           });
}

std::vector<ServiceUse> Harm::services_for(const Rule& rule) const {
    std::vector<ServiceUse> uses;
    for (ServiceUse use : attack_.services) {
        // A resolver's answers may come in fragments, even if none has so far.
        if (rule.vector == Vector::fragments && use.vector == Vector::udp &&
            use.key.sport == DNS_PORT && use.has_steady_peers())
            use.vector = Vector::fragments;
        if (concerns(rule, use))
            uses.push_back(std::move(use));
    }
    if (rule.vector == Vector::icmp)
        add_vital_icmp(attack_.target.address.is_v6(), uses);
    if (rule.is_udp())
        add_assumed_services(rule, uses);
    return uses;
}

/// Adds the UDP services that the target may well use, even if it was not seen to.
void Harm::add_assumed_services(const Rule& rule, std::vector<ServiceUse>& uses) const {
    const auto assume_client = [&](std::uint16_t port, std::uint16_t longest) {
        const auto is_known = [&](const ServiceUse& use) {
            return use.port() == port && use.has_steady_peers();
        };
        if (std::ranges::none_of(uses, is_known))
            uses.push_back(
                udp_use(port, another_client_port(rule, Field::destination_port), true, longest));
    };
    assume_client(DNS_PORT, classic_datagram);
    const auto [server, own] = attack_.target.address.is_v6() ? dhcp6_ports : dhcp_ports;
    uses.push_back(udp_use(server, own, true));
    // A rule against NTP reflection may drop real NTP answers, since the target's clock can do
    // without them until the flood is over. Any other rule must spare them, which hardly reduces
    // what it stops.
    if (rule.vector != Vector::reflection)
        assume_client(ntp_port, longest_ntp_answer);

    // Attackers aim at the port of the service that they want to stop.
    const Term* ports = rule.term_on(Field::destination_port);
    if (ports == nullptr || ports->test != Term::Test::one_of)
        return;
    const bool knows_target = !attack_.honest.empty() || !attack_.services.empty();
    const std::uint16_t client = another_client_port(rule, Field::source_port);
    for (const std::uint16_t port : ports->values) {
        const bool has_short_requests = port == DNS_PORT || port == ntp_port;
        if (is_well_known(port))
            uses.push_back(
                udp_use(client, port, false, has_short_requests ? classic_datagram : UINT16_MAX));
        else if (!knows_target && port >= FIRST_CLIENT_PORT) // A game, for instance.
            uses.push_back(udp_use(client, port, false));
    }
}

PacketSample Harm::look_alikes_hit(const Rule& rule, const Expression& text) const {
    PacketSample look_alikes;
    const std::vector<ServiceUse> uses = services_for(rule);
    PacketSample examples = rule.examples;
    // A client sends no extension headers, and the rule matches its plain packets too.
    for (SampledPacket example : rule.examples)
        if (const Framing plain = typical_headers(example).framing;
            std::exchange(example.headers.framing, plain) != plain)
            examples.push_back(example);
    for (SampledPacket& example : examples) {
        set_source(example, nobody());
        if (rule.is_tcp())
            add_segments(rule, example, look_alikes);
        for (const ServiceUse& use : uses)
            add_uses(rule, example, use, look_alikes);
    }
    PacketSample hit = Frames(look_alikes).matching(text);
    std::ranges::copy(suffered_.matching(text), std::back_inserter(hit));
    // A listed source may have become a peer since the rule was made.
    for (const Network& source : rule.sources)
        if (is_peer(source.address))
            set_source(hit.emplace_back(), source.address);
    return hit;
}

} // namespace weir::detect
