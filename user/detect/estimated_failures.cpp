#include "user/analysis/estimate.hpp"
#include "user/analysis/profile.hpp"
#include "user/detect/failures.hpp"

namespace weir::detect {

namespace {

std::uint64_t clearly_unanswered(std::uint64_t tried, std::uint64_t answered) {
    return mostly_unanswered(tried, answered) ? tried - answered : 0;
}

std::optional<std::uint16_t> main_port(const port_sample& sample, std::uint64_t packets) {
    for (int i = 0; i < SAMPLED_PORTS; ++i)
        if (2 * sample.traffic[i].packets > packets)
            return number_of(sample.ids[i]);
    return std::nullopt;
}

std::uint64_t estimate_tried_peers(const host_summary& summary) {
    // ARP's targets are not among the IP peers.
    if ((summary.tried_by & ROLE_LOOKUP) != 0)
        return estimate(summary.tried_peers);
    return estimate_subset(summary.tried_peers, summary.peers);
}

Failures failed_calls(const host_summary& whole, std::uint64_t callers) {
    return {.peers = clearly_unanswered(callers, estimate(whole.served_callers)),
            .attempts = whole.received.attempts,
            .roles = whole.called_by & unsigned{ROLE_ATTEMPT},
            .port = main_port(whole.received_ports, whole.received.traffic.packets),
            .exact = false};
}

} // namespace

EstimatedFailures::Reach EstimatedFailures::reach(std::span<const Edge> edges, unsigned roles) {
    Reach reach;
    peers_.clear();
    ports_.clear();
    for (const Edge& edge : edges) {
        if (const Flow& flow = graph_.flow(edge);
            (flow_roles(&flow.key, &flow.tally) & roles) != 0) {
            reach.peers += peers_.add(edge.peer);
            reach.ports += ports_.add(edge.port);
        }
    }
    return reach;
}

Failures EstimatedFailures::made_by(const HostFlows& host) {
    const host_summary whole = whole_summary(graph_, host);
    const std::uint64_t folded = host.summary != nullptr ? host.summary->sent.attempts : 0;
    const Reach answers = reach(host.received, ROLE_ACCEPTS | ROLE_ANSWERS);
    const Reach rows = reach(host.sent, ROLE_ATTEMPT);
    const std::uint64_t peers =
        std::clamp(estimate_tried_peers(whole), rows.peers, rows.peers + folded);
    const std::uint64_t ports = estimate_above(rows.ports, folded, whole.tried_ports);

    Failures failures{
        .peers = clearly_unanswered(peers, std::max(answers.peers, estimate(whole.answered_peers))),
        .ports = clearly_unanswered(ports, estimate(whole.answered_ports)),
        .attempts = whole.sent.attempts,
        .refused = std::min(whole.received.rst + whole.received.unreachable, whole.sent.attempts),
        .ports_tried = ports,
        .roles = whole.tried_by & unsigned{ROLE_ATTEMPT},
        .port = main_port(whole.sent_ports, whole.sent.traffic.packets)};
    failures.peers_tried = peers;
    failures.exact = false;
    if (folded > 0)
        add_example(failures.examples, HostKey::of(whole.family, host.summary->target));
    for (const Edge& edge : host.sent)
        if (peers_.contains(edge.peer))
            add_example(failures.examples, graph_.host(edge.peer).key);
    return failures;
}

Failures EstimatedFailures::made_on(const HostFlows& host) {
    const host_summary whole = whole_summary(graph_, host);
    const std::uint64_t folded = host.summary != nullptr ? host.summary->received.attempts : 0;
    const Reach rows = reach(host.received, ROLE_ATTEMPT & ~ROLE_LOOKUP);
    return failed_calls(whole, estimate_above(rows.peers, folded, whole.callers));
}

Failures EstimatedFailures::made_on(const Network& network) const {
    host_summary whole{};
    for (const Flood& flood : graph_.store().floods)
        if (!flood.is_of_one_host() && network.contains(flood.address()))
            merge_summary(whole, flood.summary);
    // The rows can only excuse the folded attempts. A host in the network is judged by itself.
    for (const Flow& flow : graph_.store().rows.entries()) {
        const unsigned roles = flow_roles(&flow.key, &flow.tally);
        if ((roles & ROLE_ANSWERS) != 0 && network.contains(flow.source()))
            summary_add_sent(&whole, &flow.key, &flow.tally);
        if ((roles & ROLE_TALKS) != 0 && network.contains(flow.destination()))
            summary_add_received(&whole, &flow.key, &flow.tally);
    }
    return failed_calls(whole, estimate(whole.callers));
}

} // namespace weir::detect
