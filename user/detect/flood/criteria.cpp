#include "user/detect/flood/criteria.hpp"

#include <cmath>

#include "user/detect/flood/locate.hpp"

namespace weir::detect {
namespace {

/// A surge has so many times the usual packets. The latest seconds may be its own beginning.
constexpr std::uint64_t surge = 10;
constexpr Second onset = 2;

/// Three standard errors below the estimate, so that one lucky flow of a sample is no flood.
double sure_sum(TraceSpan traces, const auto& amount) {
    double sum = 0, variance = 0;
    for (const Trace& trace : traces) {
        const auto own = static_cast<double>(amount(trace));
        sum += own * trace.weight;
        variance += own * own * trace.weight * (trace.weight - 1.0);
    }
    return sum - 3 * std::sqrt(variance);
}

bool has_packets(TraceSpan traces, std::uint64_t least) {
    return sure_sum(traces, [](const Trace& trace) { return trace.own.packets; }) >=
           static_cast<double>(least);
}

Map<HostKey> packets_by(TraceSpan traces, Prefix (*group)(const HostKey&)) {
    Map<HostKey> packets;
    for (const Trace& trace : traces)
        packets.entry(group(source_of(trace)).first).second += trace.packets();
    return packets;
}

double effective_sources(TraceSpan traces) {
    return effective_number(packets_by(traces, Prefix::host));
}

/// A source that a sample shows only once stands for others that it does not show.
bool has_sources(TraceSpan traces, std::uint64_t least) {
    Map<HostKey> seen;
    for (const Trace& trace : traces)
        ++seen.entry(source_of(trace)).second;
    Traces loners;
    for (const Trace& trace : traces)
        if (seen.entry(source_of(trace)).second == 1)
            loners.push_back(trace);
    const double unseen = sure_sum(loners, [](const Trace&) { return 1; });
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
    [[nodiscard]] Traces without_scans(TraceSpan traces) const {
        constexpr double few = 4.5;
        constexpr std::uint64_t least_probes = 20, retries = 4, beyond_scanners = 5;
        Traces rest(traces.begin(), traces.end());
        const Map<HostKey> subnets = packets_by(traces, Prefix::subnet);
        const std::uint64_t packets = traffic_of(traces).packets;
        if (effective_sources(traces) > few &&
            (effective_number(subnets) >= 2 || packets >= beyond_scanners * rate_))
            return rest;

        const auto is_prominent = [&](const Trace& trace) {
            return subnets.find(Prefix::subnet(source_of(trace)).first)->second * 8 >= packets;
        };
        Map<std::uint64_t> probed;
        std::uint64_t sent = 0;
        for (const Trace& trace : traces) {
            sent += is_prominent(trace) ? trace.own.packets : 0;
            if (is_prominent(trace) && trace.probe != Probe::none)
                probed.place(address_hash(trace.key.dst) +
                             port_id(trace.key.proto, trace.key.dport));
        }
        if (probed.size() >= least_probes && probed.size() * 2 * retries >= sent)
            std::erase_if(rest, is_prominent);
        return rest;
    }

    [[nodiscard]] bool is_fast(const Prefix& target, TraceSpan all) const {
        const Traces traces = without_scans(all);
        return has_packets(traces, rate_) && stands_out(target, traces, context_.now);
    }

    [[nodiscard]] bool is_wide(const Prefix& target, TraceSpan all) const {
        const Traces traces = without_scans(all);
        return has_sources(traces, context_.sources) && stands_out(target, traces, 0);
    }

    /// Honest streams go unanswered too, so these must be many, and new.
    [[nodiscard]] bool is_surge(const Prefix& target, TraceSpan traces, Standing least) const {
        constexpr double least_sources = 10;
        constexpr Second learning = 60;
        if (least == Standing::doubtful && context_.watched < learning)
            return false;
        if (effective_sources(traces) < least_sources)
            return false;
        if (context_.watched > onset)
            return traffic_of(traces).packets >= surge * usual(target, least) &&
                   has_packets(traces, surge_rate(least));
        // With no past to go by, only what cannot be media counts.
        Traces odd;
        std::ranges::copy_if(traces, std::back_inserter(odd), [](const Trace& trace) {
            return trace.key.proto == PROTO_TCP ||
                   (trace.vector == Vector::udp && trace.key.dport < FIRST_CLIENT_PORT);
        });
        return has_packets(odd, surge_rate(least));
    }

    [[nodiscard]] std::uint64_t surge_rate(Standing least) const {
        return rate_ * (least == Standing::doubtful ? 5 : 2);
    }

private:
    /// From a busy server's failures, and from the noise that every public network gets.
    [[nodiscard]] bool stands_out(const Prefix& target, TraceSpan traces, Second since) const {
        constexpr double network_sources = 20;
        constexpr std::uint64_t wanted_for_each_failure = 3;
        Map<std::uint32_t> protocols;
        for (const Trace& trace : traces)
            protocols.entry(trace.key.proto).second += trace.packets();
        const auto [protocol, packets] = ranked(protocols, 1).at(0);
        std::uint64_t wanted = 0;
        context_.others.for_each(since, context_.now, [&, main = protocol](const Trace& trace) {
            if (trace.key.proto == main && trace.vector != Vector::syn &&
                trace.standing <= Standing::doubtful && target.contains(destination_of(trace)))
                wanted += trace.weight;
        });
        if (packets * wanted_for_each_failure < wanted)
            return false;
        if (target.host_bits() == 0)
            return true;

        const std::uint64_t latest =
            packets_at(target, Standing::stray, context_.now, context_.now);
        const bool is_dense =
            target.first.version == 6 || latest >> target.host_bits() >= context_.seconds;
        return effective_sources(traces) >= network_sources &&
               (is_dense ||
                (context_.watched > onset && latest >= surge * usual(target, Standing::stray)));
    }

    [[nodiscard]] std::uint64_t packets_at(const Prefix& target, Standing least, Second first,
                                           Second last) const {
        std::uint64_t packets = 0;
        for (const Past* past : {&context_.stray, &context_.others})
            past->for_each(first, last, [&](const Trace& trace) {
                if (trace.standing >= least && target.contains(destination_of(trace)))
                    packets += trace.packets();
            });
        return packets;
    }

    /// In a time as long as the latest sample.
    [[nodiscard]] std::uint64_t usual(const Prefix& target, Standing least) const {
        const Second seconds = std::min(context_.watched, Past::span - 1) - onset;
        return packets_at(target, least, 0, context_.now - onset - 1) * context_.seconds / seconds;
    }

    const FloodContext& context_;
    std::uint64_t rate_;
};

} // namespace

std::vector<Target> find_targets(const FloodContext& context) {
    const Tests tests(context);
    std::vector<Target> found;
    const auto search = [&](Standing least, Second since, std::uint64_t packets,
                            const FloodTest& test) {
        Traces traces;
        (least == Standing::stray ? context.stray : context.others)
            .for_each(since, context.now, [&](const Trace& trace) {
                const auto holds = [&](const Target& target) {
                    return target.least <= least && target.prefix.contains(destination_of(trace));
                };
                if (trace.standing >= least && std::ranges::none_of(found, holds))
                    traces.push_back(trace);
            });
        for (const Prefix& prefix : locate(std::move(traces), packets, test))
            found.push_back({prefix, least, std::min(since, context.now - onset), context.now});
    };
    search(Standing::stray, context.now, tests.rate(), std::bind_front(&Tests::is_fast, &tests));
    search(Standing::stray, 0, context.sources, std::bind_front(&Tests::is_wide, &tests));
    for (const Standing least : {Standing::unanswered, Standing::doubtful})
        search(least, context.now, tests.surge_rate(least),
               [&](const Prefix& target, TraceSpan traces) {
                   return tests.is_surge(target, traces, least);
               });
    return found;
}

std::vector<Prefix> find_brewing(Traces traces, const FloodContext& context) {
    const Tests tests(context);
    const std::uint64_t least = tests.rate() / 10;
    return locate(std::move(traces), least, [&](const Prefix& target, TraceSpan all) {
        const Traces rest = tests.without_scans(all);
        return has_packets(rest, least) &&
               (target.host_bits() == 0 || effective_sources(rest) >= 20);
    });
}

} // namespace weir::detect
