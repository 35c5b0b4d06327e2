#include "user/detect/scan/estimates.hpp"

#include "user/analysis/estimate.hpp"
#include "user/analysis/profile.hpp"
#include "user/analysis/window.hpp"
#include "user/detect/evidence.hpp"

namespace weir::detect {
namespace {

std::uint64_t clearly_unanswered(std::uint64_t tried, std::uint64_t answered) {
    return mostly_unanswered(tried, answered) ? tried - answered : 0;
}

std::uint64_t estimate_tried_peers(const host_summary& summary) {
    // ARP's targets are not among the IP peers.
    if ((summary.tried_by & ROLE_LOOKUP) != 0)
        return estimate(summary.tried_peers);
    return estimate_subset(summary.tried_peers, summary.peers);
}

std::set<std::string> methods_of(const HostKey& sender, unsigned roles) {
    std::set<std::string> methods;
    for (const auto& [role, vector] : {std::pair(ROLE_SYN, Vector::syn),
                                       {ROLE_STEALTH, Vector::stealth},
                                       {ROLE_DATAGRAM, Vector::udp},
                                       {ROLE_PING, Vector::icmp}})
        if ((roles & role) != 0)
            methods.insert(method_of(vector));
    if ((roles & ROLE_LOOKUP) != 0)
        methods.insert(lookup_method(sender));
    return methods;
}

class Estimator {
public:
    explicit Estimator(const HostGraph& graph)
        : graph_(graph), peers_(graph.hosts()), ports_(graph.ports()) {}

    ScanFacts facts_of(const HostFlows& host, std::uint64_t folded) {
        const host_summary whole = whole_summary(graph_, host);
        const Reach answers = reach(host.received, ROLE_ACCEPTS | ROLE_ANSWERS);
        const Reach rows = reach(host.sent, ROLE_ATTEMPT);
        const std::uint64_t peers =
            std::clamp(estimate_tried_peers(whole), rows.peers, rows.peers + folded);
        const std::uint64_t ports = estimate_above(rows.ports, folded, whole.tried_ports);
        ScanFacts facts{.sender = Prefix::host(host.key),
                        .addresses = clearly_unanswered(
                            peers, std::max(answers.peers, estimate(whole.answered_peers))),
                        .ports = clearly_unanswered(ports, estimate(whole.answered_ports)),
                        .unanswered = whole.sent.attempts,
                        .exact = false,
                        .methods = methods_of(host.key, whole.tried_by)};

        for (int i = 0; i < SAMPLED_PORTS; ++i)
            if (whole.sent_ports.ids[i] != 0)
                facts.services.entry(whole.sent_ports.ids[i]).second =
                    whole.sent_ports.traffic[i].packets;
        if (folded > 0)
            facts.targets.place(HostKey::of(whole.family, host.summary->target));
        for (const Edge& edge : host.sent)
            if (peers_.contains(edge.peer))
                facts.targets.place(graph_.host(edge.peer).key);
        return facts;
    }

private:
    struct Reach {
        std::uint64_t peers = 0, ports = 0;
    };

    Reach reach(std::span<const Edge> edges, unsigned roles) {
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

    const HostGraph& graph_;
    Distinct peers_, ports_;
};

} // namespace

std::vector<Finding> estimate_scans(const HostGraph& graph, const ReportRequest& request,
                                    std::span<const Finding> known) {
    HostTable involved;
    for (const Finding& finding : known) {
        if (!finding.attack)
            continue;
        const Attack& attack = *finding.attack;
        if (attack.target.is_host())
            involved.place(HostKey::of(attack.target.address));
        for (const WeightedFlow& flow : attack.flows)
            involved.place(source_of(flow));
    }
    const SuspectLimits& limits = request.suspects;
    Estimator estimator(graph);
    std::vector<Finding> scans;
    for (std::size_t i = 0; i < graph.hosts(); ++i) {
        const HostFlows host = graph.host(i);
        const std::uint64_t folded = host.summary != nullptr ? host.summary->sent.attempts : 0;
        if (host.sent.size() + folded < std::min(limits.ports, limits.addresses) ||
            (host.key.high | host.key.low) == 0 || involved.find(host.key) != nullptr ||
            within(request.trusted, host.key.address()))
            continue;
        ScanFacts facts = estimator.facts_of(host, folded);
        if (const AlarmKind* kind = kind_of_scan(facts.addresses, facts.ports, limits)) {
            facts.addresses = std::max<std::uint64_t>(facts.addresses, 1);
            scans.push_back(scan_finding(*kind, facts));
        }
    }
    return scans;
}

std::vector<Finding> estimate_findings(const Sample& sample) {
    Window window;
    window.add(sample);
    const ReportRequest request{.suspects = sample.config->suspects,
                                .trusted = sample.config->trusted};
    return estimate_scans(HostGraph(window.store()), request, sample.findings.all);
}

} // namespace weir::detect
