#include "user/detect/flood/floods.hpp"

#include <cmath>

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// The vectors of a flood, each with its port if it keeps to one. Other stray flows to the target
/// are the usual noise, or a scan.
class Shape {
public:
    explicit Shape(FlowSpan flows) {
        const FlowSample sample = thinned(flows, tuning::flow_sample_size);
        const Counter all = traffic_of(sample);
        Map<std::uint32_t, Counter> vectors;
        Map<std::uint64_t> ports;
        for (const WeightedFlow& flow : sample) {
            vectors.entry(flow.vector_id()).second += flow.traffic();
            ports.entry(std::uint64_t{flow.vector_id()} << 16 | flow.key.dport).second +=
                flow.packets();
        }
        for (const auto& [id, traffic] : vectors.entries())
            if (traffic.packets * tuning::shape_vector_one_in >= all.packets ||
                traffic.bytes * tuning::shape_vector_one_in >= all.bytes)
                ports_.place(id);
        for (const auto& [id_and_port, packets] : ports.entries()) {
            const std::uint64_t whole = vectors.entry(id_and_port >> 16).second.packets;
            if (auto* vector = ports_.find(id_and_port >> 16);
                vector != nullptr && (whole - packets) * tuning::other_ports_one_in < whole)
                vector->second = id_and_port & 0xffff;
        }
    }

    [[nodiscard]] bool holds(const WeightedFlow& flow) const {
        const auto* vector = ports_.find(flow.vector_id());
        // A UDP flood with random source ports sometimes draws an amplifier's. That is still UDP.
        if (vector == nullptr && flow.vector == Vector::reflection &&
            flow.key.sport >= FIRST_CLIENT_PORT)
            vector = ports_.find(WeightedFlow{.vector = Vector::udp}.vector_id());
        return vector != nullptr && vector->second.value_or(flow.key.dport) == flow.key.dport;
    }

private:
    Map<std::uint32_t, std::optional<std::uint16_t>> ports_; ///< By WeightedFlow::vector_id().
};

/// Whether a flow goes to the target, is as unwanted as its flood, and has the flood's shape.
bool fits_flood(const WeightedFlow& flow, const Target& target, const Shape& shape) {
    return flow.reply >= target.least && target.prefix.contains(destination_of(flow)) &&
           shape.holds(flow);
}

/// Thinning and folding leave out most of a flood's sources, but keep sketches of them all.
void add_sketched_sources(Attack& attack, const Target& target, const Shape& shape,
                          const Sample& sample, std::span<const Cluster> clusters) {
    for (const auto& [example, sources] : clusters)
        if (fits_flood(example, target, shape))
            add_sketch(attack.sources, sources);
    for (const Flood& flood : sample.floods) {
        std::size_t held = 0;
        for (const SampledFlow& each : flood.sample)
            for_each_vector(each.flow, 1, [&](const WeightedFlow& flow) {
                held += target.prefix.contains(destination_of(flow)) && shape.holds(flow) ? 1 : 0;
            });
        if (flood.key.from_network == 0 && 2 * held > flood.sample.size())
            add_sketch(attack.sources, flood.peers);
    }
}

Counter unjudged_traffic(const Target& target, const Shape& shape, FlowSpan waiting) {
    Counter sum{};
    for (const WeightedFlow& flow : waiting)
        if (fits_flood(flow, target, shape))
            sum += flow.traffic();
    return sum;
}

/// The rate at which a flood is still strong. Background noise grows with the size of a network and
/// must not keep its alarm going, so this grows too.
std::uint64_t least_rate(const Target& target, std::uint64_t sources) {
    const std::uint64_t addresses =
        target.prefix.first.version == 4 ? 1ULL << target.prefix.host_bits() : 0;
    return std::max<std::uint64_t>(
        std::min(target.peak / tuning::strong_peak_one_in,
                 std::max(flood_rate(sources), addresses) / tuning::strong_rate_one_in),
        1);
}

Attack attack_of(const Target& target, const FlowSample& flood, std::size_t budget) {
    Attack attack{.target = target.prefix.network(), .flows = thinned(flood, budget)};
    Map<std::uint32_t, Counter> vectors;
    for (const WeightedFlow& flow : flood) {
        vectors.entry(flow.vector_id()).second += flow.traffic();
        attack.exact &= flow.weight == 1;
    }
    attack.vectors = {vectors.entries().begin(), vectors.entries().end()};
    add_sources(attack.sources, flood);
    return attack;
}

/// For Finding::fresh. It leaves out the seconds that have far less than the busiest one,
/// since those hold the target's usual noise, and are not the flood's beginning.
std::map<unsigned, Counter> traffic_by_age(const FlowSample& flood) {
    std::map<unsigned, Counter> by_age;
    std::uint64_t most = 0;
    for (const WeightedFlow& flow : flood)
        most = std::max<std::uint64_t>(most, (by_age[flow.age] += flow.traffic()).packets);
    std::erase_if(by_age, [&](const auto& second) {
        return second.second.packets * tuning::noise_one_in < most;
    });
    return by_age;
}

} // namespace

void FloodDetector::judge(Input& input, Findings& findings) {
    const Sample& sample = input.sample;
    const Second now = input.now;
    const Triaged& flows = input.flows;
    first_second_ = first_second_.value_or(now);
    stray_.expire(now);
    others_.expire(now);
    std::vector<Target>& all = input.targets.all();
    std::erase_if(
        all, [&](const Target& target) { return target.strong_at + tuning::target_lapse < now; });
    std::vector<Target>& found = input.new_targets = weigh_by_past(input);
    packets_.add(input);
    claim(std::vector<Inbound>(all.size(), {.is_due = true}), input, findings.all);

    stray_.add(now, flows.stray);
    others_.add(now, flows.others);
    const FloodContext context{
        stray_,
        others_,
        now,
        now - *first_second_,
        static_cast<std::uint64_t>(std::max(std::llround(to_seconds(sample.length)), 1LL)),
        sample.config->suspects.flood_sources};
    const bool has_unwanted =
        !flows.stray.empty() || std::ranges::any_of(flows.others, [](const WeightedFlow& flow) {
            return flow.reply != ReplyState::wanted;
        });
    if (has_unwanted)
        std::ranges::copy(find_targets(context), std::back_inserter(found));
    for (const Target& target : found)
        input.targets.add(target);
    std::vector<Inbound> inbound(all.size());
    for (const Target& target : found)
        if (const Target* joined = input.targets.find(target.prefix.first);
            joined != nullptr && !inbound[joined - all.data()].is_due)
            inbound[joined - all.data()] = take_from_recent(*joined, now);
    claim(std::move(inbound), input, findings.all);
    input.uses.forget_onset(found);
    input.uses.describe(input.targets, findings.all);

    for (const Target& target : all)
        findings.under_attack.push_back(target.prefix.network());
    FlowSample fresh;
    for (const FlowSample* part : {&flows.stray, &flows.waiting})
        std::ranges::copy_if(
            thinned(*part, tuning::flow_sample_size), std::back_inserter(fresh),
            [](const WeightedFlow& flow) { return flow.reply != ReplyState::wanted; });
    for (const Prefix& prefix : find_likely_targets(std::move(fresh), context))
        findings.under_attack.push_back(prefix.network());
}

std::vector<Target> FloodDetector::weigh_by_past(Input& input) {
    Triaged& flows = input.flows;
    const services::Surges surges =
        past_.weigh({input.sample, input.now, input.observations, input.services,
                     flood_rate(input.sample.config->suspects.flood_sources),
                     [&](const HostKey& host) { return input.targets.find(host) != nullptr; }},
                    flows.stray, flows.others);
    const auto is_stray = [](const WeightedFlow& flow) { return flow.reply == ReplyState::stray; };
    std::ranges::copy_if(flows.others, std::back_inserter(flows.stray), is_stray);
    std::erase_if(flows.others, is_stray);
    for (const WeightedFlow& flow : surges.unanswered_uses)
        input.uses.add_tentative(flow);
    input.targets.crowded = surges.crowded;
    std::vector<Target> overrun;
    for (const auto& [server, least] : surges.overrun)
        overrun.push_back(
            {Prefix::host(server), least, input.now - tuning::onset_seconds, input.now});
    return overrun;
}

/// The beginning of a new target's flood, and its other traffic from before.
FloodDetector::Inbound FloodDetector::take_from_recent(const Target& target, Second now) {
    Inbound inbound{.is_due = true};
    for (RecentFlows* recent : {&stray_, &others_}) {
        // Past may have called a flood's first few packets wanted. They are still in `stray_`, so
        // all of that list's flows to the target count.
        const auto is_suspect = [&](const WeightedFlow& flow) {
            return (recent == &stray_ || flow.reply >= target.least) &&
                   target.prefix.contains(destination_of(flow));
        };
        recent->take(now, now, is_suspect); // Dropped, since claim() gets them unthinned.
        std::ranges::copy(recent->take(target.since, now, is_suspect),
                          std::back_inserter(inbound.suspect));
        recent->for_each(0, now - 1, [&](const WeightedFlow& flow) {
            if (target.prefix.contains(destination_of(flow)))
                inbound.others.push_back(flow);
        });
    }
    return inbound;
}

void FloodDetector::claim(std::vector<Inbound> inbound, Input& input,
                          std::vector<Finding>& floods) {
    const Sample& sample = input.sample;
    const Second now = input.now;
    Triaged& flows = input.flows;
    if (std::ranges::none_of(inbound, &Inbound::is_due))
        return;
    std::vector<Target>& all = input.targets.all();
    std::vector<std::size_t> from_earlier;
    std::ranges::transform(inbound, std::back_inserter(from_earlier),
                           [](const Inbound& each) { return each.suspect.size(); });
    const auto is_taken = [&](const WeightedFlow& flow) {
        const Target* target = input.targets.find(destination_of(flow));
        if (target == nullptr || !inbound[target - all.data()].is_due)
            return false;
        Inbound& to = inbound[target - all.data()];
        (flow.reply >= target->least ? to.suspect : to.others).push_back(flow);
        return flow.reply >= target->least;
    };
    std::erase_if(flows.stray, is_taken);
    std::erase_if(flows.others, is_taken);

    const std::vector<TracedPackets> traced = packets_.traced_at_targets(input);
    const std::size_t budget =
        std::clamp<std::size_t>(tuning::findings_flows / all.size(), tuning::least_finding_flows,
                                tuning::most_finding_flows);
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!inbound[i].is_due)
            continue;
        Target& target = all[i];
        FlowSample& flood = inbound[i].suspect;
        const Shape shape(flood);
        std::uint64_t packets = 0;
        std::size_t kept = 0;
        target.vectors.reset();
        for (std::size_t at = 0; at < flood.size(); ++at) {
            const WeightedFlow flow = flood[at];
            if (shape.holds(flow)) {
                flood[kept++] = flow;
                packets += at >= from_earlier[i] ? flow.packets() : 0;
                target.vectors.set(static_cast<std::size_t>(flow.vector));
            } else {
                inbound[i].others.push_back(flow);
                if (at >= from_earlier[i])
                    (flow.reply == ReplyState::stray ? flows.stray : flows.others).push_back(flow);
            }
        }
        flood.resize(kept);

        const auto rate = static_cast<std::uint64_t>(
            static_cast<double>(packets) /
            std::max(to_seconds(sample.length), tuning::least_rate_seconds));
        target.peak = std::max(target.peak, rate);
        if (rate >= least_rate(target, sample.config->suspects.flood_sources))
            target.strong_at = now;
        // A weak second is reported only right after a strong one, as the flood's end.
        if (kept == 0 ||
            (target.strong_at != now &&
             (target.strong_at + 1 < now || rate * tuning::last_second_one_in < target.peak)))
            continue;
        PacketSampler::correct_vectors(flood, traced[i]);
        Attack attack = attack_of(target, flood, budget);
        packets_.describe(attack, thinned(flood, tuning::described_flows_factor * budget),
                          inbound[i].others, std::bind_front(&Shape::holds, Shape(flood)),
                          traced[i], budget);
        add_sketched_sources(attack, target, shape, sample, flows.clusters);
        add_finding(floods, {.kind = &flood_target,
                             .network = attack.target,
                             .traffic = attack.traffic(),
                             .attack = std::make_shared<Attack>(std::move(attack)),
                             .fresh = traffic_by_age(flood),
                             .unjudged = unjudged_traffic(target, shape, flows.waiting)});
    }
}

} // namespace weir::detect
