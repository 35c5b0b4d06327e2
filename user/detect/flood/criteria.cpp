#include "user/detect/flood/criteria.hpp"

#include <cmath>
#include <functional>

#include "user/model/ports.hpp"

namespace weir::detect {
namespace {

/// Whether these flows, which all go to the prefix, are a flood.
using FloodTest = std::function<bool(const Prefix&, FlowSpan)>;

/// The inverse of Simpson's index. It is 10 for ten equal amounts, and near 1 if one dwarfs the
/// rest.
double effective_number(const Map<HostKey>& amounts) {
    double sum = 0, squares = 0;
    for (const auto& [key, amount] : amounts.entries()) {
        sum += static_cast<double>(amount);
        squares += std::pow(amount, 2);
    }
    return squares > 0 ? sum * sum / squares : 0;
}

using Run = FlowSpan; ///< In the order of their destinations.

/// Calls `visit` with each run that shares a prefix.
void for_each_run(Run all, unsigned ipv4_length, unsigned ipv6_length, const auto& visit) {
    while (!all.empty()) {
        const Prefix prefix = Prefix::of(destination_of(all.front()), ipv4_length, ipv6_length);
        const auto end = std::ranges::find_if(
            all, [&](const WeightedFlow& flow) { return !prefix.contains(destination_of(flow)); });
        visit(Run(all.begin(), end));
        all = {end, all.end()};
    }
}

Prefix prefix_of(Run run) {
    return Prefix::around(destination_of(run.front()), destination_of(run.back()));
}

std::pair<Run, Run> halves_of(Run run) {
    const Prefix lower = Prefix::of(destination_of(run.front()), prefix_of(run).length + 1);
    const auto middle = std::ranges::partition_point(
        run, [&](const WeightedFlow& flow) { return lower.contains(destination_of(flow)); });
    return {{run.begin(), middle}, {middle, run.end()}};
}

class Locator {
public:
    Locator(std::uint64_t least_packets, const FloodTest& test)
        : least_packets_(least_packets), test_(test) {}

    /// A busy host makes its network look unevenly hit, which would hide a flood that is spread
    /// around it. So busy hosts are tried first, and removed if they are targets.
    void search_region(Run region) {
        const std::uint64_t packets = traffic_of(region).packets;
        if (packets < least_packets_)
            return;
        FlowSample rest;
        for_each_run(region, 32, 128, [&](Run host) {
            if (traffic_of(host).packets * tuning::spread_hosts < packets || !try_as_target(host))
                rest.insert(rest.end(), host.begin(), host.end());
        });
        search(rest);
    }

    std::vector<Prefix> found;

private:
    bool try_as_target(Run run) {
        if (traffic_of(run).packets < least_packets_ || !test_(prefix_of(run), run))
            return false;
        found.push_back(prefix_of(run));
        return true;
    }

    void search(Run run) {
        if (run.empty() || traffic_of(run).packets < least_packets_)
            return;
        if (prefix_of(run).host_bits() == 0) {
            try_as_target(run);
            return;
        }
        const auto [lower, upper] = halves_of(run);
        if (is_spread(run, lower, upper) && try_as_target(run))
            return;
        search(lower);
        search(upper);
    }

    static bool is_spread(Run run, Run lower, Run upper) {
        const Prefix prefix = prefix_of(run);
        const std::uint64_t packets = traffic_of(run).packets;
        for (const Run half : {lower, upper})
            if (traffic_of(half).packets * tuning::empty_half_one_in < packets ||
                prefix_of(half).length > prefix.length + tuning::widest_gap_bits)
                return false;
        Map<HostKey> hosts;
        for (const WeightedFlow& flow : run)
            hosts.entry(destination_of(flow)).second += flow.packets();
        const double half_of_all = std::ldexp(0.5, static_cast<int>(prefix.host_bits()));
        return effective_number(hosts) >=
               std::clamp<double>(half_of_all, tuning::least_spread_hosts, tuning::spread_hosts);
    }

    std::uint64_t least_packets_;
    const FloodTest& test_;
};

/// The hosts that pass the test, and the smallest networks that do where the flows are spread
/// evenly. A host or network with fewer than `least_packets` is not tested.
std::vector<Prefix> locate(FlowSample flows, std::uint64_t least_packets, const FloodTest& test) {
    if (traffic_of(flows).packets < least_packets)
        return {};
    std::ranges::sort(flows, {}, destination_of);
    Locator locator(least_packets, test);
    for_each_run(flows, tuning::region_ipv4_bits, tuning::region_ipv6_bits,
                 [&](Run region) { locator.search_region(region); });
    return std::move(locator.found);
}

/// A lower confidence bound on the sum of `amount` over all the flows that a flow sample stands
/// for.
double lower_bound_of(FlowSpan flows, const auto& amount) {
    double sum = 0, variance = 0;
    for (const WeightedFlow& flow : flows) {
        const auto own = static_cast<double>(amount(flow));
        sum += own * flow.weight;
        variance += own * own * flow.weight * (flow.weight - 1.0);
    }
    return sum - tuning::standard_errors * std::sqrt(variance);
}

bool has_packets(FlowSpan flows, std::uint64_t least) {
    return lower_bound_of(flows, [](const WeightedFlow& flow) { return flow.own.packets; }) >=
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

/// A flow sample misses most light sources. So a source that it shows only once counts with its
/// weight, and any other counts as one.
bool has_sources(FlowSpan flows, std::uint64_t least) {
    Map<HostKey> seen;
    for (const WeightedFlow& flow : flows)
        ++seen.entry(source_of(flow)).second;
    FlowSample singletons;
    for (const WeightedFlow& flow : flows)
        if (seen.entry(source_of(flow)).second == 1)
            singletons.push_back(flow);
    const double unseen = lower_bound_of(singletons, [](const WeightedFlow&) { return 1; });
    return static_cast<double>(seen.size() - singletons.size()) +
               std::max(unseen, static_cast<double>(singletons.size())) >=
           static_cast<double>(least);
}

class Criteria {
public:
    explicit Criteria(const FloodContext& context)
        : context_(context), rate_(flood_rate(context.sources) * context.seconds) {}

    [[nodiscard]] std::uint64_t rate() const { return rate_; }

    /// A fast scan has the rate of a flood. But it comes from a few hosts or from one subnet, and
    /// tries each port about once, so such flows are left out.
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

    [[nodiscard]] bool has_flood_rate(const Prefix& target, FlowSpan all) const {
        const FlowSample flows = without_scans(all);
        return has_packets(flows, rate_) && stands_out(target, flows, context_.now);
    }

    [[nodiscard]] bool has_many_sources(const Prefix& target, FlowSpan all) const {
        const FlowSample flows = without_scans(all);
        return has_sources(flows, context_.sources) && stands_out(target, flows, 0);
    }

    /// Honest streams go unanswered too, so these must be many, and more than a burst. Past has
    /// already removed a host's usual streams. At a network, the rise must also be sudden.
    [[nodiscard]] bool is_surge(const Prefix& target, FlowSpan flows) const {
        const bool lasts =
            flows.front().vector != Vector::udp || context_.watched <= 1 ||
            packets_at(target, ReplyState::unanswered, context_.now - 1, context_.now - 1) >= rate_;
        return effective_sources(flows) >= tuning::least_surge_sources &&
               has_packets(flows, surge_rate()) && lasts &&
               (target.host_bits() == 0 || is_sudden(target, ReplyState::unanswered));
    }

    [[nodiscard]] std::uint64_t surge_rate() const {
        return rate_ * tuning::unanswered_rate_factor;
    }

private:
    /// Whether the flows are more than a busy server's own failures and, at a network, more than
    /// the background noise of the internet.
    [[nodiscard]] bool stands_out(const Prefix& target, FlowSpan flows, Second since) const {
        // A host's own failures are like its other traffic, and amplified answers are not.
        const auto sort_of = [](const WeightedFlow& flow) {
            return is_amplified(flow) ? 0U : flow.key.proto;
        };
        Map<std::uint32_t> sorts;
        for (const WeightedFlow& flow : flows)
            sorts.entry(sort_of(flow)).second += flow.packets();
        const auto [sort, packets] = ranked(sorts, 1).at(0);
        std::uint64_t wanted = 0;
        context_.others.for_each(since, context_.now, [&, main = sort](const WeightedFlow& flow) {
            if (sort_of(flow) == main && flow.vector != Vector::syn &&
                flow.reply == ReplyState::wanted && target.contains(destination_of(flow)))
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
               (is_dense || is_sudden(target, ReplyState::stray));
    }

    [[nodiscard]] std::uint64_t packets_at(const Prefix& target, ReplyState least, Second first,
                                           Second last) const {
        std::uint64_t packets = 0;
        for (const RecentFlows* recent : {&context_.stray, &context_.others})
            recent->for_each(first, last, [&](const WeightedFlow& flow) {
                if (flow.reply >= least && target.contains(destination_of(flow)))
                    packets += flow.packets();
            });
        return packets;
    }

    /// Whether the latest sample has many times what the target got before the onset, on average.
    [[nodiscard]] bool is_sudden(const Prefix& target, ReplyState least) const {
        const Second seconds = std::min(context_.watched, tuning::recent_seconds - 1);
        return seconds > tuning::onset_seconds &&
               packets_at(target, least, context_.now, context_.now) *
                       (seconds - tuning::onset_seconds) >=
                   tuning::surge_factor * context_.seconds *
                       packets_at(target, least, 0, context_.now - tuning::onset_seconds - 1);
    }

    const FloodContext& context_;
    std::uint64_t rate_;
};

} // namespace

std::vector<Target> find_targets(const FloodContext& context) {
    const Criteria criteria(context);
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
    search(ReplyState::stray, context.now, criteria.rate(),
           std::bind_front(&Criteria::has_flood_rate, &criteria));
    search(ReplyState::stray, 0, context.sources,
           std::bind_front(&Criteria::has_many_sources, &criteria));
    search(ReplyState::unanswered, context.now, criteria.surge_rate(),
           std::bind_front(&Criteria::is_surge, &criteria));
    return found;
}

std::vector<Prefix> find_likely_targets(FlowSample flows, const FloodContext& context) {
    const Criteria criteria(context);
    const std::uint64_t least = criteria.rate() / tuning::likely_flood_one_in;
    return locate(std::move(flows), least, [&](const Prefix& target, FlowSpan all) {
        const FlowSample rest = criteria.without_scans(all);
        return has_packets(rest, least) &&
               (target.host_bits() == 0 ||
                effective_sources(rest) >= tuning::least_network_sources);
    });
}

} // namespace weir::detect
