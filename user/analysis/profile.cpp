#include "user/analysis/profile.hpp"

#include "user/analysis/estimate.hpp"

namespace weir::analysis {

namespace {

/// Ourmon credits FINs and resets to their receiver, so they are no part of a signature.
std::uint64_t signature_packets(const Flow& flow) {
    return flow.tally.packets - flow.tally.fin - flow.tally.rst;
}

void add_summary(Profile& profile, const host_summary& folded, const host_summary& whole) {
    profile.sent = whole.sent;
    profile.received = whole.received;
    profile.peers = estimate_above(profile.peers, folded.sent.traffic.packets, whole.peers);
    profile.tcp_ports = estimate_above(profile.tcp_ports, folded.sent.tcp, whole.tcp_ports);
    profile.udp_ports = estimate_above(profile.udp_ports, folded.sent.udp, whole.udp_ports);
    profile.opens_or_talks |= folded.sent.tcp > 0;
}

} // namespace

Profile Profiler::profile(const HostFlows& host) {
    Profile profile;
    peers_.clear();
    ports_.clear();
    for (const Edge& edge : host.sent)
        add_sent(profile, edge);
    if (host.summary != nullptr) {
        add_summary(profile, *host.summary, whole_summary(graph_, host));
        return profile;
    }
    for (const Edge& edge : host.received)
        if (const Flow& flow = graph_.flow(edge); flow.is_ip())
            count_received(&profile.received, &flow.key, &flow.tally);
    return profile;
}

void Profiler::add_sent(Profile& profile, const Edge& edge) {
    const Flow& flow = graph_.flow(edge);
    if (!flow.is_ip())
        return;
    count_sent(&profile.sent, &flow.key, &flow.tally);
    profile.peers += peers_.add(edge.peer);
    if (flow.key.proto == PROTO_TCP) {
        profile.tcp_ports += ports_.add(edge.port);
        profile.opens_or_talks |= signature_packets(flow) > 0;
    } else {
        profile.udp_ports += ports_.add(edge.port);
    }
}

Signature Profiler::busiest_ports(const HostFlows& host, std::uint8_t protocol) const {
    Map<std::uint32_t> packets;
    for (const Edge& edge : host.sent) {
        const Flow& flow = graph_.flow(edge);
        if (edge.port != no_port && flow.key.proto == protocol && signature_packets(flow) > 0)
            packets.entry(port_id(protocol, flow.key.dport)).second += signature_packets(flow);
    }
    if (host.summary != nullptr) {
        const port_sample& sample = host.summary->sent_ports;
        for (int i = 0; i < SAMPLED_PORTS; ++i)
            if (protocol_of(sample.ids[i]) == protocol)
                packets.entry(sample.ids[i]).second += sample.traffic[i].packets;
    }

    Signature signature;
    signature.reserve(std::min(packets.size(), signature_ports));
    for (const auto& [id, count] : ranked(packets, signature_ports))
        signature.push_back({number_of(id), count});
    return signature;
}

host_summary whole_summary(const HostGraph& graph, const HostFlows& host) {
    host_summary whole = host.summary != nullptr ? *host.summary : SummaryTraits::blank(host.key);
    for (const Edge& edge : host.sent)
        summary_add_sent(&whole, &graph.flow(edge).key, &graph.flow(edge).tally);
    for (const Edge& edge : host.received)
        summary_add_received(&whole, &graph.flow(edge).key, &graph.flow(edge).tally);
    return whole;
}

} // namespace weir::analysis
