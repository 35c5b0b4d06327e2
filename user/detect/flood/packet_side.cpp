#include "user/detect/flood/packet_side.hpp"

#include <linux/if_ether.h>

#include "user/detect/filter/frames.hpp"

namespace weir::detect {
namespace {

bool is_light(const WeightedFlow& flow) {
    return flow.own.packets < tuning::unthinned_packets;
}

/// Adds the traced packets, which together stand for that traffic.
void share_out(Counter traffic, std::uint32_t weight, std::span<const Traced* const> chosen,
               PacketSample& packets) {
    std::uint64_t bytes = 0;
    for (const Traced* packet : chosen)
        bytes += packet->own.bytes;
    for (const Traced* packet : chosen) {
        SampledPacket& part = packets.emplace_back(*packet);
        part.weight = weight;
        part.own = {
            std::max<std::uint64_t>(traffic.packets / chosen.size(), 1),
            std::max<std::uint64_t>((traffic.bytes * packet->own.bytes + bytes / 2) / bytes, 1)};
    }
}

} // namespace

void PacketSide::add(const Traced& packet) {
    by_flow_.entry(flow_id(packet)).second.push_back(&packet);
    by_vector_[packet.vector_id()].push_back(&packet);
}

void PacketSide::keep_latest_second() {
    for (auto& [id, pool] : by_vector_)
        std::erase_if(pool, [latest = pool.back()->second](const Traced* packet) {
            return packet->second < latest;
        });
}

void PacketSide::add_flows(FlowSpan flows, std::size_t budget, PacketSample& packets) {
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

FlowSample PacketSide::add_light_flows(FlowSpan flows, PacketSample& packets) const {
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

SampledPacket PacketSide::borrowed_for(const WeightedFlow& flow) {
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

} // namespace weir::detect
