#include "user/detect/flood/packet_sampler.hpp"

#include <map>
#include <set>

#include "bpf/link.h"
#include "user/detect/filter/frames.hpp"
#include "user/detect/vectors.hpp"
#include "user/services/segment.hpp"

namespace weir::detect {
namespace {

using Traced = PacketSampler::Traced;
using Pool = std::vector<const Traced*>;

Framing framing_of(const TracedPacket& packet) {
    Framing framing{.link_type = packet.link_bytes > 0 ? packet.link_type : std::uint16_t{0},
                    .link_bytes = packet.link_bytes,
                    .ip_words = packet.ip_words};
    // Other tags are 6 bytes or longer, so up to 8 bytes that begin with a VLAN tag hold no other.
    if (is_vlan_type(framing.link_type) && packet.tag_bytes == packet.link_bytes &&
        packet.link_bytes <= 8)
        framing.vlans = packet.link_bytes / 4;
    const bool ipv6 = packet.key.family == FLOW_IPV6;
    if (const std::uint8_t first = packet.ip[ipv6 ? 6 : 9]; first != packet.key.proto) {
        framing.has_extension = 1;
        framing.extension = first;
        framing.next_header = ipv6 ? packet.ip[8] : 0;
        framing.extension_length = ipv6 ? packet.ip[9] : 0;
    }
    return framing;
}

Headers headers_of(const TracedPacket& packet) {
    Headers headers{.framing = framing_of(packet), .is_traced = 1};
    if (packet.key.family == FLOW_IPV6) {
        headers.length = std::min(40 + load_be16(packet.ip + 4), int{UINT16_MAX});
        headers.ttl = packet.ip[7];
        headers.fragment = packet.ip[6] == PROTO_FRAGMENT ? load_be16(packet.ip + 10) >> 3 : 0;
    } else {
        headers.length = load_be16(packet.ip + 2);
        headers.ttl = packet.ip[8];
        headers.fragment = load_be16(packet.ip + 6) & 0x1fff;
    }
    if (packet.is_segment()) {
        const services::Segment segment(packet);
        headers.tcp_flags = packet.tcp_flags();
        headers.tcp_header = TCP_HEADER + segment.options;
        headers.window = packet.window();
        headers.sequence = packet.sequence();
        headers.first_option =
            packet.size > TCP_HEADER ? load_be32(packet.transport + TCP_HEADER) : 0;
        headers.has_mss = segment.mss != 0 ? 1 : 0;
    }
    return headers;
}

Vector vector_of(const flow_key& key, const Headers& headers) {
    if (transport_of(key.proto) == TRANSPORT_OTHER)
        return Vector::other_ip;
    if (headers.fragment != 0)
        return Vector::fragments;
    if (key.proto == PROTO_UDP)
        return is_amplifier(key.sport) ? Vector::reflection : Vector::udp;
    if (key.proto != PROTO_TCP)
        return Vector::icmp;
    const auto has = [&](tcp_flag flag) { return (headers.tcp_flags & flag) != 0; };
    if (has(FLAG_SYN))
        return has(FLAG_ACK) ? Vector::syn_ack : Vector::syn;
    return has(FLAG_RST) ? Vector::rst : has(FLAG_ACK) ? Vector::ack : Vector::stealth;
}

std::uint64_t frame_size(const Headers& headers) {
    return ETH_HLEN + headers.framing.link_bytes + headers.length;
}

Traced traced_of(const TracedPacket& packet, Second now) {
    const Headers headers = headers_of(packet);
    return {{{.key = packet.key,
              .own = {1, frame_size(headers)},
              .vector = vector_of(packet.key, headers)},
             headers},
            now};
}

/// Equal for a flow and its packets.
std::uint64_t flow_id(const WeightedFlow& flow) {
    return scramble(hash_of_key(flow.key) + (std::uint64_t{flow.vector_id()} << 32)) +
           address_hash(flow.key.src);
}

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

bool is_light(const WeightedFlow& flow) {
    return flow.own.packets < tuning::unthinned_packets;
}

/// The traced packets of one side, from which its flows get their headers.
class Side {
public:
    void add(const Traced& packet) {
        by_flow_.entry(flow_id(packet)).second.push_back(&packet);
        by_vector_[packet.vector_id()].push_back(&packet);
    }

    /// A flood may change its headers, and a rule must then match the new ones.
    void keep_latest_second() {
        for (auto& [id, pool] : by_vector_)
            std::erase_if(pool, [latest = pool.back()->second](const Traced* packet) {
                return packet->second < latest;
            });
    }

    /// Gives each flow its own latest packets, or else the headers of another.
    void add_flows(FlowSpan flows, std::size_t budget, PacketSample& packets) {
        const std::size_t for_each_flow = std::clamp<std::size_t>(
            budget / std::max<std::size_t>(flows.size(), 1), 1, CONVERSATION_QUOTA);
        for (const WeightedFlow& flow : flows)
            if (const auto* own = by_flow_.find(flow_id(flow)))
                share_out(flow.own, flow.weight,
                          std::span(own->second)
                              .last(std::min<std::size_t>(
                                  {own->second.size(), for_each_flow, flow.own.packets})),
                          packets);
            else
                packets.push_back(borrowed_for(flow));
    }

    /// One light flow of a flood is as good as another, so the traced packets of a vector share the
    /// traffic of its light flows. The flows tell exactly how much of that has each size, so
    /// packets stand for the flows of their own size where they can. Returns the other flows.
    FlowSample add_light_flows(FlowSpan flows, PacketSample& packets) const {
        struct Stratum {
            Pool pool;
            Counter traffic{};
        };
        const auto sized = [](const WeightedFlow& flow) {
            return std::pair(flow.vector_id(), std::max<std::uint64_t>(flow.mean_size(), ETH_ZLEN));
        };
        FlatTable<SetTraits<std::uint64_t>> heavy;
        for (const WeightedFlow& flow : flows)
            if (!is_light(flow))
                heavy.place(flow_id(flow));
        std::map<std::pair<std::uint32_t, std::uint64_t>, Stratum> strata; // A size of 0 is any.
        for (const auto& [id, pool] : by_vector_)
            for (const Traced* packet : pool)
                if (heavy.find(flow_id(*packet)) == nullptr) {
                    strata[sized(*packet)].pool.push_back(packet);
                    strata[{id, 0}].pool.push_back(packet);
                }
        // A rule would take the chance ports of a few packets for those of the whole flood.
        std::erase_if(strata, [](const auto& each) {
            return each.second.pool.size() < tuning::least_rule_packets;
        });

        FlowSample others;
        for (const WeightedFlow& flow : flows) {
            auto stratum =
                flow.own.bytes % flow.own.packets == 0 ? strata.find(sized(flow)) : strata.end();
            stratum = stratum != strata.end() ? stratum : strata.find({flow.vector_id(), 0});
            if (is_light(flow) && stratum != strata.end())
                stratum->second.traffic += flow.traffic();
            else
                others.push_back(flow);
        }
        for (const auto& [key, stratum] : strata)
            if (stratum.traffic.packets > 0)
                share_out(stratum.traffic, 1, stratum.pool, packets);
        return others;
    }

private:
    /// Adds the traced packets, which together stand for that traffic.
    static void share_out(Counter traffic, std::uint32_t weight,
                          std::span<const Traced* const> chosen, PacketSample& packets) {
        std::uint64_t bytes = 0;
        for (const Traced* packet : chosen)
            bytes += packet->own.bytes;
        for (const Traced* packet : chosen) {
            SampledPacket& part = packets.emplace_back(*packet);
            part.weight = weight;
            part.own = {std::max<std::uint64_t>(traffic.packets / chosen.size(), 1),
                        std::max<std::uint64_t>(
                            (traffic.bytes * packet->own.bytes + bytes / 2) / bytes, 1)};
        }
    }

    SampledPacket borrowed_for(const WeightedFlow& flow) {
        const Pool& pool = by_vector_[flow.vector_id()];
        if (pool.empty())
            return {flow, typical_headers(flow)};
        const Traced* lender = pool[flow_hash(&flow.key) % pool.size()];
        SampledPacket packet{flow, lender->headers};
        packet.headers.is_traced = lenders_.insert(lender).second ? 1 : 0;
        // The size of a SYN or a reset within a longer flow is only a guess, so that stays as it
        // is.
        if (flow.key.proto != PROTO_TCP || flow.vector == Vector::ack)
            packet.headers.length = typical_headers(flow, packet.headers.framing.link_bytes).length;
        return packet;
    }

    Map<std::uint64_t, Pool> by_flow_;
    std::map<std::uint32_t, Pool> by_vector_; ///< Each in the order of its seconds.
    std::set<const Traced*> lenders_;
};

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

std::vector<PacketSampler::TracedPackets>
PacketSampler::traced_at_targets(const Input& input) const {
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

    Side flood, honest;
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
