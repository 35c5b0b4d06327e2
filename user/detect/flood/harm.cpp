#include "user/detect/flood/harm.hpp"

#include <cmath>

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

constexpr std::uint16_t dns_port = 53, dhcp_port = 67, dhcp6_port = 547;

constexpr double ethernet_header = 14, full_frame = 1514;

// Lengths of IP packets.
/// What every IPv4 host must accept, and so what DNS without EDNS, DHCP and ICMP errors keep to.
constexpr std::uint16_t classic_datagram = 576;
/// An ICMPv6 error quotes as much as fits into IPv6's least MTU.
constexpr std::uint16_t longest_icmp6_error = 1280;
/// An IPv6 header, and a TCP header that is full of options.
constexpr std::uint16_t longest_syn = 100;

bool matches_lengths(const Rule& rule, std::uint64_t shortest, std::uint64_t longest) {
    return !rule.lengths || (rule.lengths->least <= longest && rule.lengths->most >= shortest);
}

/// Errors carry path MTU discovery, and IPv6 finds its routers and neighbours by ICMP too.
bool drops_vital_icmp(const Rule& rule) {
    const auto drops = [&](std::initializer_list<std::uint16_t> types, std::uint16_t longest) {
        return matches_lengths(rule, 0, longest) &&
               std::ranges::any_of(types, std::bind_front(&Choice::allows, &rule.source_port));
    };
    // The types that RFC 4890 tells firewalls to pass, but for echo, and their IPv4 counterparts.
    return rule.target.address.is_v6()
               ? drops({1, 2, 3, 4, 133, 134, 135, 136}, longest_icmp6_error)
               : drops({3, 11, 12}, classic_datagram);
}

/// Whether the rule drops a kind of packet without which connections fail. That no client was seen
/// proves nothing: a capture may hold only the flood, and a client whose handshake fails in the
/// flood looks like a part of it. But a client picks a new port for each connection, so a rule that
/// names the client's port hits hardly any.
bool drops_essentials(const Rule& rule) {
    switch (rule.vector) {
    case Vector::syn:
        return !rule.source_port.names_some() && matches_lengths(rule, 0, longest_syn);
    case Vector::syn_ack:
        return !rule.destination_port.names_some() && matches_lengths(rule, 0, longest_syn);
    case Vector::ack: // Either end may be the client.
        return !rule.source_port.names_some() || !rule.destination_port.names_some();
    case Vector::icmp:
        return drops_vital_icmp(rule);
    default:
        return false;
    }
}

/// Whether the rule would drop the service's packets, leaving addresses aside. A rule that merely
/// excludes the client's port still hits the service, since the client picks another port next
/// time.
bool hits_service(const Rule& rule, const ServiceUse& use) {
    const Choice& service_ports = use.is_client ? rule.source_port : rule.destination_port;
    const Choice& client_ports = use.is_client ? rule.destination_port : rule.source_port;
    return use.vector == (rule.vector == Vector::reflection ? Vector::udp : rule.vector) &&
           rule.protocol.allows(use.key.proto) && service_ports.allows(use.port()) &&
           (!client_ports.names_some() ||
            client_ports.allows(use.is_client ? use.key.dport : use.key.sport)) &&
           matches_lengths(rule, use.shortest, use.longest);
}

ServiceUse udp_use(std::uint16_t sport, std::uint16_t dport, bool is_client,
                   std::uint16_t longest = classic_datagram) {
    return {.key = {.sport = sport, .dport = dport, .proto = PROTO_UDP},
            .longest = longest,
            .is_client = is_client};
}

/// A conversation appears once for each vector and second, so this counts each key once.
double conversations_in(FlowSpan flows) {
    Map<flow_key> weights;
    for (const WeightedFlow& flow : flows) {
        std::uint64_t& weight = weights.entry(flow.key).second;
        weight = std::max<std::uint64_t>(weight, flow.weight);
    }
    double sum = 0;
    for (const auto& [key, weight] : weights.entries())
        sum += static_cast<double>(weight);
    return sum;
}

std::uint32_t headers_of(const WeightedFlow& flow) {
    return flow.key.family == FLOW_IPV6 ? 74 : 54;
}

/// How long the target's TCP options are. Many flows hold only ACKs without data, so the commonest
/// small mean size that is a whole number tells that.
std::uint32_t tcp_options_in(FlowSpan honest) {
    constexpr std::uint32_t timestamps = 12, most_options = 24;
    Map<std::uint32_t> flows;
    for (const WeightedFlow& flow : honest)
        if (const std::uint64_t options = flow.mean_size() - headers_of(flow);
            flow.vector == Vector::ack && flow.reply == ReplyState::wanted &&
            options <= most_options && flow.own.bytes % flow.own.packets == 0)
            ++flows.entry(options).second;
    return flows.size() > 0 ? ranked(flows, 1)[0].first : timestamps;
}

} // namespace

Harm::Harm(const Attack& attack)
    : seen_(attack.services), tcp_options_(tcp_options_in(attack.others)) {
    // Stray flows and failed SYNs are scans, or what the flood sent before it was found.
    std::ranges::copy_if(attack.others, std::back_inserter(honest_), [](const WeightedFlow& flow) {
        return flow.reply != ReplyState::stray &&
               (flow.vector != Vector::syn || flow.probe == Probe::none);
    });
}

/// A TCP flow is taken to carry its data in as few segments as it could, beside bare ones.
double Harm::share_within(Lengths lengths, const WeightedFlow& flow) const {
    const auto fits = [&](double frame) {
        return frame - ethernet_header >= static_cast<double>(lengths.least) &&
               frame - ethernet_header <= static_cast<double>(lengths.most);
    };
    const auto packets = static_cast<double>(flow.own.packets),
               bytes = static_cast<double>(flow.own.bytes);
    const double bare = headers_of(flow) + tcp_options_;
    const double with_data = std::ceil((bytes - packets * bare) / (full_frame - bare));
    if (flow.vector != Vector::ack || with_data <= 0 || with_data >= packets)
        return fits(bytes / packets) ? 1 : 0;
    const double in_bare = (packets - with_data) * bare;
    return ((fits(bare) ? in_bare : 0) +
            (fits((bytes - in_bare) / with_data) ? bytes - in_bare : 0)) /
           bytes;
}

double Harm::share(const Rule& rule, const WeightedFlow& flow) const {
    const bool is_udp = rule.vector == Vector::udp || rule.vector == Vector::reflection;
    if ((is_udp ? flow.vector == Vector::fragments : flow.vector != rule.vector) ||
        !rule.protocol.allows(flow.key.proto) || !rule.source_port.allows(flow.key.sport) ||
        !rule.destination_port.allows(flow.key.dport) ||
        (!rule.sources.empty() && !within(rule.sources, source_of(flow).address())))
        return 0;
    return rule.lengths ? share_within(*rule.lengths, flow) : 1;
}

double Harm::share(std::span<const Rule> rules, FlowSpan flows) const {
    double matched = 0;
    for (const WeightedFlow& flow : flows) {
        double most = 0;
        for (const Rule& rule : rules)
            most = std::max(most, share(rule, flow));
        matched += most * static_cast<double>(flow.bytes());
    }
    return flows.empty() ? 0 : matched / static_cast<double>(traffic_of(flows).bytes);
}

FlowSample Harm::flows_hit(const Rule& rule) const {
    FlowSample hit;
    std::ranges::copy_if(honest_, std::back_inserter(hit),
                         [&](const WeightedFlow& flow) { return share(rule, flow) > 0; });
    return hit;
}

double Harm::collateral(std::span<const Rule> rules) const {
    FlowSample hit;
    for (const Rule& rule : rules)
        std::ranges::copy(flows_hit(rule), std::back_inserter(hit));
    return hit.empty()
               ? 0
               : std::max(conversations_in(hit) / conversations_in(honest_), share(rules, honest_));
}

/// Whether the rule's sources are the attacker's alone. A network may hold clients too, unless the
/// target has a good number of clients and they are elsewhere. A reflector is an honest server, and
/// may be the very one that the target uses.
bool Harm::singles_out_senders(const Rule& rule) const {
    if (rule.sources.empty() || rule.vector == Vector::reflection)
        return false;
    if (std::ranges::all_of(rule.sources, &Network::is_host))
        return true;
    Rule from_anywhere = rule;
    from_anywhere.sources.clear();
    HostTable spared;
    for (const WeightedFlow& flow : flows_hit(from_anywhere))
        if (!within(rule.sources, source_of(flow).address()))
            spared.place(source_of(flow));
    return spared.size() >= tuning::least_spared_clients;
}

/// The UDP services that the target may well use, even if it was not seen to.
std::vector<ServiceUse> Harm::assumed_services(const Rule& rule) const {
    const std::uint16_t dhcp = rule.target.address.is_v6() ? dhcp6_port : dhcp_port;
    std::vector<ServiceUse> uses{udp_use(dns_port, 0, true), udp_use(dhcp, 0, true)};
    // A rule against NTP reflection may drop real NTP answers, since the target's clock can do
    // without them until the flood is over. Any other rule must spare them, which costs it nothing.
    if (rule.vector != Vector::reflection)
        uses.push_back(udp_use(ntp_port, 0, true, longest_syn));
    if (!rule.destination_port.names_some())
        return uses;

    // Attackers aim at the port of the service that they want to stop.
    const bool knows_target = !honest_.empty() || !seen_.empty();
    for (const std::uint16_t port : rule.destination_port.numbers) {
        const bool has_short_requests = port == dns_port || port == ntp_port;
        if (is_well_known(port))
            uses.push_back(
                udp_use(0, port, false, has_short_requests ? classic_datagram : UINT16_MAX));
        else if (!knows_target && port >= FIRST_CLIENT_PORT) // A game, for instance.
            uses.push_back(udp_use(0, port, false));
    }
    return uses;
}

std::vector<ServiceUse> Harm::services_hit(const Rule& rule) const {
    std::vector<ServiceUse> hit;
    std::ranges::copy_if(seen_, std::back_inserter(hit), [&](const ServiceUse& use) {
        const Address peer = HostKey::of(use.key.family, use.key.src).address();
        return rule.sources.empty() || within(rule.sources, peer);
    });
    if (!singles_out_senders(rule))
        std::ranges::copy(assumed_services(rule), std::back_inserter(hit));
    std::erase_if(hit, [&](const ServiceUse& use) { return !hits_service(rule, use); });
    return hit;
}

double Harm::of(const Rule& rule) const {
    return collateral({&rule, 1}) + static_cast<double>(services_hit(rule).size()) +
           (drops_essentials(rule) && !singles_out_senders(rule) ? 1 : 0);
}

} // namespace weir::detect
