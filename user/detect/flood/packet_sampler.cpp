#include "user/detect/flood/packet_sampler.hpp"

#include <map>

#include "user/detect/filter/frames.hpp"
#include "user/detect/flood/packet_side.hpp"

namespace weir::detect {
namespace {

/// A flood may be spread over a network, so a peer of one host counts as a peer of its whole
/// region.
std::uint64_t peer_id(const flow_key& key) {
    return scramble(scramble(address_hash(key.src)) +
                    Prefix::region(HostKey::of(key.family, key.dst)).first.hash());
}

/// Stray flows and failed SYNs are scans, or what the flood sent before it was found.
bool is_honest(const WeightedFlow& flow) {
    return flow.reply != ReplyState::stray &&
           (flow.vector != Vector::syn || flow.probe == Probe::none);
}

} // namespace

void PacketSampler::add(const Input& input) {
    if (input.now / tuning::retry_memory != std::exchange(now_, input.now) / tuning::retry_memory)
        syns_[1] = std::exchange(syns_[0], {});
    retries_.clear();
    if (!input.sample.trace || !input.sample.config->lists_suspects())
        return;
    remember_packets(input);
    remember_peers(input);
    if (!input.targets.all().empty())
        find_retries(input);
}

/// Each class gets the same room, so that downloads do not crowd out the handshakes.
void PacketSampler::remember_packets(const Input& input) {
    const std::vector<TracedPacket>& packets = input.sample.trace->packets;
    std::array<std::size_t, TRACE_CLASSES> counts{}, seen{};
    for (const TracedPacket& packet : packets)
        ++counts[packet.kind];
    while (!recent_.empty() &&
           (recent_.front().empty() || recent_.front()[0].second + tuning::recent_seconds <= now_))
        recent_.pop_front();
    TracedPackets& latest = recent_.emplace_back();
    for (const TracedPacket& packet : packets)
        // The choice is by a hash, since a fixed step could take only questions and no answers.
        if (mix64(++seen[packet.kind]) % counts[packet.kind] < tuning::remembered_packets)
            latest.push_back(traced_of(packet, now_));

    FlatTable<SetTraits<flow_key>> completed;
    for (const services::Observation& each : input.observations)
        if (each.outcome == services::Outcome::completed && !each.is_forged)
            completed.place(each.key);
    for (std::size_t age = 0; age < std::min<std::size_t>(recent_.size(), 2); ++age)
        for (Traced& packet : recent_[recent_.size() - 1 - age])
            packet.is_clients |=
                packet.vector == Vector::syn && completed.find(packet.key) != nullptr;
}

/// A success is the flow of the end that began, so its other end is a peer too. Hosts answer every
/// ping, even a forged one, so a ping makes no peer.
void PacketSampler::remember_peers(const Input& input) {
    const auto makes_peer = [](const WeightedFlow& flow) {
        return flow.reply == ReplyState::wanted && flow.vector != Vector::icmp &&
               flow.vector != Vector::rst;
    };
    std::vector<std::uint64_t> ids;
    for (const WeightedFlow& flow : input.flows.successes)
        if (makes_peer(flow))
            ids.insert(ids.end(), {peer_id(flow.key), peer_id(reversed(flow.key))});
    for (const WeightedFlow& flow : input.flows.others)
        if (makes_peer(flow))
            ids.push_back(peer_id(flow.key));
    peers_.set_time(now_);
    peers_.reserve(ids.size() * tuning::credit_reserve_seconds);
    for (std::size_t i = 0; i < ids.size(); ++i) {
        if (i + prefetch_distance < ids.size())
            peers_.prefetch(ids[i + prefetch_distance]);
        peers_.touch(ids[i]);
    }
}

/// A client whose SYN a rule drops never completes a handshake, so its retries are the only sign of
/// it. A flood that replays a recording repeats its SYNs too, but then nearly all of them. So
/// retries count only if they are a small share in two samples running.
void PacketSampler::find_retries(const Input& input) {
    const Trace& trace = *input.sample.trace;
    std::size_t syns = 0;
    for (const TracedPacket& packet : trace.packets) {
        if (!packet.is_segment() || (packet.tcp_flags() & (FLAG_SYN | FLAG_ACK)) != FLAG_SYN ||
            input.targets.find(HostKey::of(packet.key.family, packet.key.dst)) == nullptr)
            continue;
        ++syns;
        const auto* earlier = syns_[0].find(packet.sequence());
        earlier = earlier != nullptr ? earlier : syns_[1].find(packet.sequence());
        if (earlier != nullptr && earlier->second.conversation == packet.id.hash &&
            packet.at() - earlier->second.time >= tuning::least_retry_gap) {
            Traced& retry = retries_.emplace_back(traced_of(packet, now_));
            retry.weight = std::max(trace.weight_of(packet.id, TRACE_HANDSHAKE), 1U);
            retry.is_clients = true;
        }
        syns_[0].entry(packet.sequence()).second = {packet.id.hash, packet.at()};
    }
    const bool are_few = !retries_.empty() && retries_.size() * tuning::retries_one_in <= syns;
    if (!std::exchange(had_few_retries_, are_few) || !are_few)
        retries_.clear();
}

std::vector<TracedPackets> PacketSampler::traced_at_targets(const Input& input) const {
    std::vector<TracedPackets> traced(input.targets.all().size());
    if (!input.sample.trace || recent_.empty())
        return traced;
    const auto list_for = [&](const flow_key& key) -> TracedPackets* {
        const Target* target = input.targets.find(HostKey::of(key.family, key.dst));
        return target != nullptr ? &traced[target - input.targets.all().data()] : nullptr;
    };
    // The current second's trace is added in full below. So only the SYNs that are marked as
    // clients' are taken from its remembered part.
    for (const TracedPackets& second : recent_)
        for (const Traced& packet : second)
            if (TracedPackets* list = list_for(packet.key);
                list != nullptr && (&second != &recent_.back() || packet.is_clients))
                list->push_back(packet);
    for (const Traced& packet : retries_)
        if (TracedPackets* list = list_for(packet.key))
            list->push_back(packet);
    for (const TracedPacket& packet : input.sample.trace->packets)
        if (TracedPackets* list = list_for(packet.key))
            list->push_back(traced_of(packet, now_));
    return traced;
}

void PacketSampler::correct_vectors(FlowSample& flows, const TracedPackets& traced) {
    const auto is_unclear = [](const WeightedFlow& flow) {
        return (flow.key.sport | flow.key.dport) == 0;
    };
    std::map<std::uint8_t, Map<std::uint32_t>> seen; // By protocol, and then by vector.
    for (const Traced& packet : traced)
        if (is_unclear(packet))
            ++seen[packet.key.proto].entry(static_cast<std::uint32_t>(packet.vector)).second;
    for (const auto& [protocol, vectors] : seen) {
        const auto vector = static_cast<Vector>(ranked(vectors, 1)[0].first);
        for (WeightedFlow& flow : flows)
            if (is_unclear(flow) && flow.key.proto == protocol)
                flow.vector = vector;
    }
}

void PacketSampler::describe(Attack& attack, FlowSpan flood_flows, FlowSpan others,
                             const FlowTest& has_shape, const TracedPackets& traced,
                             std::size_t budget) {
    FlowSample honest_flows;
    std::ranges::copy_if(others, std::back_inserter(honest_flows), is_honest);
    enum class Owner : std::uint8_t { neither, honest, flood };
    Map<std::uint64_t, Owner> owners;
    for (const WeightedFlow& flow : others)
        owners.entry(flow_id(flow)).second = is_honest(flow) ? Owner::honest : Owner::neither;
    for (const WeightedFlow& flow : flood_flows)
        owners.entry(flow_id(flow)).second = Owner::flood;

    PacketSide flood, honest;
    PacketSample retried;
    for (const Traced& packet : traced) {
        const auto* known = owners.find(flow_id(packet));
        // A flood's newest flows are still waiting for an answer, and most flows of a large one
        // have no row. So a stranger's packet that has the flood's shape counts as the flood's.
        const Owner owner = known != nullptr ? known->second
                            : peers_.find(peer_id(packet.key)) == nullptr && has_shape(packet)
                                ? Owner::flood
                                : Owner::neither;
        if (packet.is_clients || owner == Owner::honest)
            honest.add(packet);
        else if (owner == Owner::flood)
            flood.add(packet);
        if (packet.is_clients && packet.second == now_ && owner != Owner::honest)
            retried.push_back(packet);
    }
    flood.keep_latest_second();
    flood.add_flows(thinned(flood.add_light_flows(flood_flows, attack.packets), budget), budget,
                    attack.packets);
    attack.packets = thinned_evenly(std::move(attack.packets), budget);

    honest.add_flows(thinned(honest_flows, budget), budget, attack.honest);
    std::ranges::copy(thinned(retried, budget), std::back_inserter(attack.honest));
    // nftables and routers find the headers in any framing, so harm is judged on plain frames.
    for (SampledPacket& packet : attack.honest)
        packet.headers.framing = typical_headers(packet).framing;

    for (const WeightedFlow& flow : attack.flows)
        if (peers_.find(peer_id(flow.key)) != nullptr)
            attack.peers.push_back(source_of(flow).address());
    sort_unique(attack.peers);
}

} // namespace weir::detect
