#include "user/detect/flood/criteria.hpp"

#include <cmath>

#include "user/detect/flood/locate.hpp"

namespace weir::detect {
namespace {

/// Three standard errors below the estimate, so that one lucky flow of a sample is no flood.
double sure_sum(FlowSpan flows, const auto& amount) {
    double sum = 0, variance = 0;
    for (const WeightedFlow& flow : flows) {
        const auto own = static_cast<double>(amount(flow));
        sum += own * flow.weight;
        variance += own * own * flow.weight * (flow.weight - 1.0);
    }
    return sum - tuning::standard_errors * std::sqrt(variance);
}

bool has_packets(FlowSpan flows, std::uint64_t least) {
    return sure_sum(flows, [](const WeightedFlow& flow) { return flow.own.packets; }) >=
           static_cast<double>(least);
}

Map<HostKey> packets_by(FlowSpan flows, Prefix (*group)(const HostKey&)) {
    Map<HostKey> packets;
    for (const WeightedFlow& flow : flows)
        packets.entry(group(source_of(flow)).first).second += flow.packets();
    return packets;
}

double effective_sources(FlowSpan flows) {
    return effective_number(packets_by(flows, Prefix::host));
}

/// A source that a sample shows only once stands for others that it does not show.
bool has_sources(FlowSpan flows, std::uint64_t least) {
    Map<HostKey> seen;
    for (const WeightedFlow& flow : flows)
        ++seen.entry(source_of(flow)).second;
    FlowSample loners;
    for (const WeightedFlow& flow : flows)
        if (seen.entry(source_of(flow)).second == 1)
            loners.push_back(flow);
    const double unseen = sure_sum(loners, [](const WeightedFlow&) { return 1; });
    return static_cast<double>(seen.size() - loners.size()) +
               std::max(unseen, static_cast<double>(loners.size())) >=
           static_cast<double>(least);
}

class Tests {
public:
    explicit Tests(const FloodContext& context)
        : context_(context), rate_(flood_rate(context.sources) * context.seconds) {}

    [[nodiscard]] std::uint64_t rate() const { return rate_; }

    /// A scan comes from a few hosts or from one subnet, and tries each port about once.
    [[nodiscard]] FlowSample without_scans(FlowSpan flows) const {
        FlowSample rest(flows.begin(), flows.end());
        const Map<HostKey> subnets = packets_by(flows, Prefix::subnet);
        const std::uint64_t packets = traffic_of(flows).packets;
        if (effective_sources(flows) > tuning::most_scanners &&
            (effective_number(subnets) >= tuning::least_flood_subnets ||
             packets >= tuning::scan_rate_factor * rate_))
            return rest;

        const auto is_prominent = [&](const WeightedFlow& flow) {
            return subnets.find(Prefix::subnet(source_of(flow)).first)->second *
                       tuning::scanner_one_in >=
                   packets;
        };
        Map<std::uint64_t> probed;
        std::uint64_t sent = 0;
        for (const WeightedFlow& flow : flows) {
            sent += is_prominent(flow) ? flow.own.packets : 0;
            if (is_prominent(flow) && flow.probe != Probe::none)
                probed.place(address_hash(flow.key.dst) + port_id(flow.key.proto, flow.key.dport));
        }
        if (probed.size() >= tuning::least_scan_probes &&
            probed.size() * tuning::most_packets_per_probe >= sent)
            std::erase_if(rest, is_prominent);
        return rest;
    }

    [[nodiscard]] bool is_fast(const Prefix& target, FlowSpan all) const {
        const FlowSample flows = without_scans(all);
        return has_packets(flows, rate_) && stands_out(target, flows, context_.now);
    }

    [[nodiscard]] bool is_wide(const Prefix& target, FlowSpan all) const {
        const FlowSample flows = without_scans(all);
        return has_sources(flows, context_.sources) && stands_out(target, flows, 0);
    }

    /// Honest streams go unanswered too, so these must be many, and new.
    [[nodiscard]] bool is_surge(const Prefix& target, FlowSpan flows, ReplyState least) const {
        if (least == ReplyState::doubtful && context_.watched < tuning::learning_seconds)
            return false;
        if (effective_sources(flows) < tuning::least_surge_sources)
            return false;
        if (context_.watched > tuning::onset_seconds)
            return traffic_of(flows).packets >= tuning::surge_factor * usual(target, least) &&
                   has_packets(flows, surge_rate(least));
        // With no past to go by, only what cannot be media counts.
        FlowSample odd;
        std::ranges::copy_if(flows, std::back_inserter(odd), [](const WeightedFlow& flow) {
            return flow.key.proto == PROTO_TCP ||
                   (flow.vector == Vector::udp && flow.key.dport < FIRST_CLIENT_PORT);
        });
        return has_packets(odd, surge_rate(least));
    }

    [[nodiscard]] std::uint64_t surge_rate(ReplyState least) const {
        return rate_ * (least == ReplyState::doubtful ? tuning::doubtful_rate_factor
                                                      : tuning::unanswered_rate_factor);
    }

private:
    /// From a busy server's failures, and from the noise that every public network gets.
    [[nodiscard]] bool stands_out(const Prefix& target, FlowSpan flows, Second since) const {
        Map<std::uint32_t> protocols;
        for (const WeightedFlow& flow : flows)
            protocols.entry(flow.key.proto).second += flow.packets();
        const auto [protocol, packets] = ranked(protocols, 1).at(0);
        std::uint64_t wanted = 0;
        context_.others.for_each(
            since, context_.now, [&, main = protocol](const WeightedFlow& flow) {
                if (flow.key.proto == main && flow.vector != Vector::syn &&
                    flow.reply <= ReplyState::doubtful && target.contains(destination_of(flow)))
                    wanted += flow.weight;
            });
        if (packets * tuning::wanted_flows_per_packet < wanted)
            return false;
        if (target.host_bits() == 0)
            return true;

        const std::uint64_t latest =
            packets_at(target, ReplyState::stray, context_.now, context_.now);
        const bool is_dense =
            target.first.version == 6 || latest >> target.host_bits() >= context_.seconds;
        return effective_sources(flows) >= tuning::least_network_sources &&
               (is_dense || (context_.watched > tuning::onset_seconds &&
                             latest >= tuning::surge_factor * usual(target, ReplyState::stray)));
    }

    [[nodiscard]] std::uint64_t packets_at(const Prefix& target, ReplyState least, Second first,
                                           Second last) const {
        std::uint64_t packets = 0;
        for (const Past* past : {&context_.stray, &context_.others})
            past->for_each(first, last, [&](const WeightedFlow& flow) {
                if (flow.reply >= least && target.contains(destination_of(flow)))
                    packets += flow.packets();
            });
        return packets;
    }

    /// In a time as long as the latest sample.
    [[nodiscard]] std::uint64_t usual(const Prefix& target, ReplyState least) const {
        const Second seconds =
            std::min(context_.watched, tuning::recent_seconds - 1) - tuning::onset_seconds;
        return packets_at(target, least, 0, context_.now - tuning::onset_seconds - 1) *
               context_.seconds / seconds;
    }

    const FloodContext& context_;
    std::uint64_t rate_;
};

} // namespace

std::vector<Target> find_targets(const FloodContext& context) {
    const Tests tests(context);
    std::vector<Target> found;
    const auto search = [&](ReplyState least, Second since, std::uint64_t packets,
                            const FloodTest& test) {
        FlowSample flows;
        (least == ReplyState::stray ? context.stray : context.others)
            .for_each(since, context.now, [&](const WeightedFlow& flow) {
                const auto holds = [&](const Target& target) {
                    return target.least <= least && target.prefix.contains(destination_of(flow));
                };
                if (flow.reply >= least && std::ranges::none_of(found, holds))
                    flows.push_back(flow);
            });
        for (const Prefix& prefix : locate(std::move(flows), packets, test))
            found.push_back(
                {prefix, least, std::min(since, context.now - tuning::onset_seconds), context.now});
    };
    search(ReplyState::stray, context.now, tests.rate(), std::bind_front(&Tests::is_fast, &tests));
    search(ReplyState::stray, 0, context.sources, std::bind_front(&Tests::is_wide, &tests));
    for (const ReplyState least : {ReplyState::unanswered, ReplyState::doubtful})
        search(least, context.now, tests.surge_rate(least),
               [&](const Prefix& target, FlowSpan flows) {
                   return tests.is_surge(target, flows, least);
               });
    return found;
}

std::vector<Prefix> find_brewing(FlowSample flows, const FloodContext& context) {
    const Tests tests(context);
    const std::uint64_t least = tests.rate() / tuning::likely_flood_one_in;
    return locate(std::move(flows), least, [&](const Prefix& target, FlowSpan all) {
        const FlowSample rest = tests.without_scans(all);
        return has_packets(rest, least) &&
               (target.host_bits() == 0 ||
                effective_sources(rest) >= tuning::least_network_sources);
    });
}

} // namespace weir::detect
