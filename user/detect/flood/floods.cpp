#include "user/detect/flood/floods.hpp"

#include <cmath>

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// A target is forgotten when its flood has been weak for so long.
constexpr Second lapse = 3;

/// The vectors of a flood, each with its port if it keeps to one. Other stray flows to the target
/// are the usual noise, or a scan.
class Shape {
public:
    explicit Shape(TraceSpan traces) {
        constexpr std::size_t enough = 2048;
        constexpr std::uint64_t minor = 100, astray = 50; // One part in so many.
        const Traces sample = thinned(traces, enough);
        const Counter all = traffic_of(sample);
        Map<std::uint32_t, Counter> vectors;
        Map<std::uint64_t> ports;
        for (const Trace& trace : sample) {
            vectors.entry(trace.vector_id()).second += trace.traffic();
            ports.entry(std::uint64_t{trace.vector_id()} << 16 | trace.key.dport).second +=
                trace.packets();
        }
        for (const auto& [id, traffic] : vectors.entries())
            if (traffic.packets * minor >= all.packets || traffic.bytes * minor >= all.bytes)
                ports_.place(id);
        for (const auto& [id_and_port, packets] : ports.entries()) {
            const std::uint64_t whole = vectors.entry(id_and_port >> 16).second.packets;
            if (auto* vector = ports_.find(id_and_port >> 16);
                vector != nullptr && (whole - packets) * astray < whole)
                vector->second = id_and_port & 0xffff;
        }
    }

    [[nodiscard]] bool holds(const Trace& trace) const {
        const auto* vector = ports_.find(trace.vector_id());
        // Random source ports are now and then an amplifier's.
        if (vector == nullptr && trace.vector == Vector::reflection &&
            trace.key.sport >= FIRST_CLIENT_PORT)
            vector = ports_.find(Trace{.vector = Vector::udp}.vector_id());
        return vector != nullptr && vector->second.value_or(trace.key.dport) == trace.key.dport;
    }

private:
    Map<std::uint32_t, std::optional<std::uint16_t>> ports_; ///< By Trace::vector_id().
};

/// An unanswered UDP flow passes for honest if it uses a port such as syslog's or DNS's. This
/// returns that port, with bit 16 set if it is the source port, or 0 if the flow has none.
std::uint32_t excused_port(const Trace& trace) {
    if (is_collector(trace.key.dport) || is_popular(trace.key.dport))
        return trace.key.dport;
    return trace.vector == Vector::udp && is_popular(trace.key.sport) ? 1U << 16 | trace.key.sport
                                                                      : 0;
}

/// A flood with random ports sometimes hits a port at which triage expects no answer, such as
/// syslog's, and those flows pass for honest. Returns a test that finds such flows. The test is
/// false at a port that gets more packets than chance would give it, since that port has real
/// traffic.
auto chance_hits(const Target& target, const Shape& shape, TraceSpan flood, TraceSpan others) {
    constexpr std::uint64_t by_chance = 4, ports_over_margin = 65536 / 8;
    const std::uint64_t share = by_chance + traffic_of(flood).packets / ports_over_margin;
    const auto is_alike = [&target, &shape](const Trace& trace) {
        return trace.standing == Standing::doubtful && trace.key.proto == PROTO_UDP &&
               excused_port(trace) != 0 && target.prefix.contains(destination_of(trace)) &&
               shape.holds(trace);
    };
    Map<std::uint32_t> packets;
    for (const Trace& trace : others)
        if (is_alike(trace))
            packets.entry(excused_port(trace)).second += trace.own.packets;
    const auto is_hit = [is_alike, share, packets = std::move(packets)](const Trace& trace) {
        const auto* port = is_alike(trace) ? packets.find(excused_port(trace)) : nullptr;
        return port != nullptr && port->second <= share;
    };
    // Later fragments have no ports, and passed for honest because their first ones did.
    HostTable senders;
    for (const Trace& trace : others)
        if (is_hit(trace))
            senders.place(source_of(trace));
    return [is_hit, &shape, senders = std::move(senders)](const Trace& trace) {
        return is_hit(trace) ||
               (trace.vector == Vector::fragments && trace.standing == Standing::doubtful &&
                shape.holds(trace) && senders.find(source_of(trace)) != nullptr);
    };
}

/// Whether a flow goes to the target, is as unwanted as its flood, and has the flood's shape.
bool fits_flood(const Trace& trace, const Target& target, const Shape& shape) {
    return trace.standing >= target.least && target.prefix.contains(destination_of(trace)) &&
           shape.holds(trace);
}

/// A sketch of a flood's sources is better than a sample of them.
void add_sketched_sources(Attack& attack, const Target& target, const Shape& shape,
                          const Sample& sample, std::span<const Crowd> crowds) {
    for (const auto& [example, sources] : crowds)
        if (fits_flood(example, target, shape))
            add_sketch(attack.sources, sources);
    for (const Flood& flood : sample.floods) {
        std::size_t held = 0;
        for (const SampledFlow& each : flood.sample)
            for_each_trace(each.flow, 1, [&](const Trace& trace) {
                held += target.prefix.contains(destination_of(trace)) && shape.holds(trace) ? 1 : 0;
            });
        if (flood.key.from_network == 0 && 2 * held > flood.sample.size())
            add_sketch(attack.sources, flood.peers);
    }
}

Counter unjudged_traffic(const Target& target, const Shape& shape, TraceSpan waiting) {
    Counter sum{};
    for (const Trace& trace : waiting)
        if (fits_flood(trace, target, shape))
            sum += trace.traffic();
    return sum;
}

/// The noise that a network always gets must not keep its alarm going.
std::uint64_t least_rate(const Target& target, std::uint64_t sources) {
    const std::uint64_t addresses =
        target.prefix.first.version == 4 ? 1ULL << target.prefix.host_bits() : 0;
    return std::max<std::uint64_t>(
        std::min(target.peak / 10, std::max(flood_rate(sources), addresses) / 2), 1);
}

Attack attack_of(const Target& target, const Traces& flood, const Traces& others,
                 std::size_t budget) {
    Attack attack{.target = target.prefix.network(),
                  .flows = thinned(flood, budget),
                  .others = thinned(others, budget)};
    Map<std::uint32_t, Counter> vectors;
    for (const Trace& trace : flood) {
        vectors.entry(trace.vector_id()).second += trace.traffic();
        attack.exact &= trace.weight == 1;
        attack.by_age.resize(std::max<std::size_t>(attack.by_age.size(), trace.age + 1));
        attack.by_age[trace.age] += trace.traffic();
    }
    attack.vectors = {vectors.entries().begin(), vectors.entries().end()};
    add_sources(attack.sources, flood);
    return attack;
}

} // namespace

std::vector<Target> Floods::judge(const Sample& sample, Second now, Sorted& flows,
                                  Findings& findings) {
    first_second_ = first_second_.value_or(now);
    stray_.expire(now);
    others_.expire(now);
    std::vector<Target>& all = targets_.all();
    std::erase_if(all, [&](const Target& target) { return target.strong_at + lapse < now; });
    claim(std::vector<Inbound>(all.size(), {.taken = true}), sample, now, flows, findings);

    stray_.add(now, flows.stray);
    others_.add(now, flows.others);
    const FloodContext context{
        stray_,
        others_,
        now,
        now - *first_second_,
        static_cast<std::uint64_t>(std::max(std::llround(to_seconds(sample.length)), 1LL)),
        sample.config->suspects.flood_sources};
    const bool has_news =
        !flows.stray.empty() || std::ranges::any_of(flows.others, [](const Trace& trace) {
            return trace.standing != Standing::wanted;
        });
    std::vector<Target> found = has_news ? find_targets(context) : std::vector<Target>{};
    for (const Target& target : found)
        targets_.add(target);
    std::vector<Inbound> inbound(all.size());
    for (const Target& target : found)
        if (const Target* joined = targets_.find(target.prefix.first);
            joined != nullptr && !inbound[joined - all.data()].taken)
            inbound[joined - all.data()] = recall(*joined, now);
    claim(std::move(inbound), sample, now, flows, findings);

    for (const Target& target : all)
        findings.besieged.push_back(target.prefix.network());
    Traces fresh = thinned(flows.stray, 2048);
    std::ranges::copy_if(thinned(flows.waiting, 2048), std::back_inserter(fresh),
                         [](const Trace& trace) { return trace.standing > Standing::doubtful; });
    for (const Prefix& prefix : find_brewing(std::move(fresh), context))
        findings.besieged.push_back(prefix.network());
    return found;
}

/// The beginning of a new target's flood, and its other traffic from before.
Floods::Inbound Floods::recall(const Target& target, Second now) {
    Inbound inbound{.taken = true};
    const auto is_suspect = [&](const Trace& trace) {
        return trace.standing >= target.least && target.prefix.contains(destination_of(trace));
    };
    for (Past* past : {&stray_, &others_}) {
        past->take(now, now, is_suspect); // The sample itself has these in full.
        std::ranges::copy(past->take(target.since, now, is_suspect),
                          std::back_inserter(inbound.suspect));
        past->for_each(0, now - 1, [&](const Trace& trace) {
            if (target.prefix.contains(destination_of(trace)))
                inbound.others.push_back(trace);
        });
    }
    return inbound;
}

void Floods::claim(std::vector<Inbound> inbound, const Sample& sample, Second now, Sorted& flows,
                   Findings& findings) {
    if (std::ranges::none_of(inbound, &Inbound::taken))
        return;
    std::vector<Target>& all = targets_.all();
    std::vector<std::size_t> recalled;
    std::ranges::transform(inbound, std::back_inserter(recalled),
                           [](const Inbound& each) { return each.suspect.size(); });
    const auto is_taken = [&](const Trace& trace) {
        const Target* target = targets_.find(destination_of(trace));
        if (target == nullptr || !inbound[target - all.data()].taken)
            return false;
        Inbound& to = inbound[target - all.data()];
        (trace.standing >= target->least ? to.suspect : to.others).push_back(trace);
        return trace.standing >= target->least;
    };
    std::erase_if(flows.stray, is_taken);
    std::erase_if(flows.others, is_taken);

    const std::size_t budget = std::clamp<std::size_t>(4096 / all.size(), 32, 1024);
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!inbound[i].taken)
            continue;
        Target& target = all[i];
        Traces& flood = inbound[i].suspect;
        const Shape shape(flood);
        std::uint64_t packets = 0;
        std::size_t kept = 0;
        target.vectors.reset();
        for (std::size_t at = 0; at < flood.size(); ++at) {
            const Trace trace = flood[at];
            if (shape.holds(trace)) {
                flood[kept++] = trace;
                packets += at >= recalled[i] ? trace.packets() : 0;
                target.vectors.set(static_cast<std::size_t>(trace.vector));
            } else {
                inbound[i].others.push_back(trace);
                if (at >= recalled[i])
                    (trace.standing == Standing::stray ? flows.stray : flows.others)
                        .push_back(trace);
            }
        }
        flood.resize(kept);
        const auto is_hit = chance_hits(target, shape, flood, inbound[i].others);
        std::ranges::copy_if(inbound[i].others, std::back_inserter(flood), std::cref(is_hit));
        if (std::erase_if(inbound[i].others, std::cref(is_hit)) > 0) {
            // Or a flood that resumes would recall them, as honest traffic for its filter to spare.
            std::erase_if(flows.others, std::cref(is_hit));
            others_.take(target.since, now, std::cref(is_hit));
        }

        const auto rate = static_cast<std::uint64_t>(static_cast<double>(packets) /
                                                     std::max(to_seconds(sample.length), 0.5));
        target.peak = std::max(target.peak, rate);
        if (rate >= least_rate(target, sample.config->suspects.flood_sources))
            target.strong_at = now;
        // A flood's last second is only a part of one.
        if (kept == 0 ||
            (target.strong_at != now && (target.strong_at + 1 < now || rate * 200 < target.peak)))
            continue;
        Attack attack = attack_of(target, flood, inbound[i].others, budget);
        add_sketched_sources(attack, target, shape, sample, flows.crowds);
        attack.unjudged = unjudged_traffic(target, shape, flows.waiting);
        add_attack(findings.attacks, std::move(attack));
    }
}

} // namespace weir::detect
