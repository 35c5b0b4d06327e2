#include "user/detect/flood/locate.hpp"

#include <cmath>

namespace weir::detect {
namespace {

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

} // namespace

double effective_number(const Map<HostKey>& amounts) {
    double sum = 0, squares = 0;
    for (const auto& [key, amount] : amounts.entries()) {
        sum += static_cast<double>(amount);
        squares += std::pow(amount, 2);
    }
    return squares > 0 ? sum * sum / squares : 0;
}

std::vector<Prefix> locate(FlowSample flows, std::uint64_t least_packets, const FloodTest& test) {
    if (traffic_of(flows).packets < least_packets)
        return {};
    std::ranges::sort(flows, {}, destination_of);
    Locator locator(least_packets, test);
    for_each_run(flows, tuning::region_ipv4_bits, tuning::region_ipv6_bits,
                 [&](Run region) { locator.search_region(region); });
    return std::move(locator.found);
}

} // namespace weir::detect
