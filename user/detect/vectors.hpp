// The vectors of floods.
#pragma once

#include <string>

#include "user/model/ports.hpp"

namespace weir::detect {

/// A service whose answers are much larger than the questions.
bool is_amplifier(std::uint16_t port);

/// "syn-ack" or "ntp-reflection", for a WeightedFlow::vector_id().
std::string vector_name(std::uint32_t id);

/// An ARP request or a neighbour solicitation.
inline bool is_lookup(const flow_key& key) {
    return key.family == FLOW_ARP
               ? arp_role(&key) == ROLE_LOOKUP
               : flow_message(&key) == MESSAGE_SOLICITATION && flow_is_to_group(&key);
}

inline Vector vector_of(const flow_key& key) {
    if (key.proto == PROTO_ICMP || key.proto == PROTO_ICMPV6)
        return Vector::icmp;
    if (key.proto != PROTO_TCP && key.proto != PROTO_UDP)
        return Vector::other_ip;
    if (!flow_has_ports(&key))
        return Vector::fragments;
    if (key.proto == PROTO_TCP)
        return Vector::ack;
    return is_amplifier(key.sport) ? Vector::reflection : Vector::udp;
}

/// A TCP flow may hold SYNs, resets and data, which belong to different vectors. This splits it,
/// and calls `visit` with a WeightedFlow for each vector.
void for_each_vector(const Flow& flow, std::uint32_t weight, const auto& visit) {
    const flow_tally& tally = flow.tally;
    WeightedFlow rest{
        .key = flow.key, .own = flow.traffic(), .weight = weight, .vector = vector_of(flow.key)};
    if (rest.vector == Vector::ack && flow.seen() != SEEN_ACK) {
        // Only the whole flow's bytes are known. If it has data, its SYNs and resets are taken to
        // be headers with the usual options.
        const std::uint64_t bare = flow.version() == 6 ? 86 : 66;
        const bool has_other_kinds = (tally.seen & (SEEN_ACK | SEEN_STEALTH)) != 0;
        for (auto [vector, packets] :
             {std::pair(Vector::syn, tally.syn - tally.synack),
              std::pair(Vector::syn_ack, tally.synack), std::pair(Vector::rst, tally.rst)}) {
            if (packets == 0 || packets > rest.own.packets)
                continue;
            WeightedFlow part = rest;
            part.vector = vector;
            part.own = {packets, rest.own.bytes * packets / rest.own.packets};
            if (has_other_kinds)
                part.own.bytes = std::min<std::uint64_t>(part.own.bytes, bare * packets);
            rest.own = rest.own - part.own;
            visit(part);
        }
        if ((tally.seen & SEEN_ACK) == 0) // A reset with a FIN is tallied as a FIN.
            rest.vector = has_other_kinds ? Vector::stealth : Vector::rst;
    }
    if (rest.own.packets > 0)
        visit(rest);
}

} // namespace weir::detect
