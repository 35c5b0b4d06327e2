#include "user/services/trace_reader.hpp"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "bpf/parse.h"

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// The counts that tell the feed's view are halved at this sum, so that they follow a change.
constexpr std::uint32_t view_memory = 1024;
/// A feed has both ways if at most one success in this many lacks the server's side.
constexpr std::uint32_t tolerated_one_way = 10;

/// What the code of an ICMP "destination unreachable" means for the attempt that it quotes.
Outcome outcome_of(const flow_key& error) {
    if (error.proto == PROTO_ICMPV6)
        return error.dport == ICMP6_DST_UNREACH_NOROUTE || error.dport == ICMP6_DST_UNREACH_ADDR
                   ? Outcome::unreachable
                   : Outcome::refused;
    if (error.dport == ICMP_FRAG_NEEDED)
        return Outcome::none;
    constexpr std::array refusals{ICMP_PROT_UNREACH, ICMP_PORT_UNREACH, ICMP_NET_ANO, ICMP_HOST_ANO,
                                  ICMP_PKT_FILTERED};
    return std::ranges::count(refusals, error.dport) > 0 ? Outcome::refused : Outcome::unreachable;
}

} // namespace

std::vector<Observation> TraceReader::read(const Sample& sample, ServiceMemory& memory,
                                           const RoleJudge& is_from_client, bool is_last) {
    const Trace& trace = *sample.trace;
    set_time(sample);
    const RoleJudge by_memory = [&](const flow_key& key) {
        const bool to_known = memory.find(Service::of(key)) != nullptr;
        const bool from_known = memory.find(Service::of(reversed(key))) != nullptr;
        return to_known != from_known ? to_known : is_from_client(key);
    };

    std::vector<Observation> observations;
    connections_.begin_sample(trace);
    for (const TracedPacket& packet : trace.packets) {
        if (packet.is_segment())
            connections_.add(packet, trace, by_memory);
        else if (packet.kind == TRACE_DNS)
            queries_.add(packet, trace, observations);
        else if (is_unreachable(&packet.key))
            add_error(packet);
    }
    const Deadline deadline{now_, is_last ? least_timeout : answer_timeout,
                            sample.config->learns_names() && !is_last && !sample.before_pause};
    connections_.end_sample(sample, deadline, observations);
    queries_.end_sample(trace, deadline, observations);

    std::erase_if(observations,
                  [](const Observation& seen) { return seen.weight + seen.stream_weight == 0; });
    for (Observation& seen : observations)
        seen.start = sample.steady_end() - (now_ - seen.start);
    memory.add(observations, sample.steady_end());
    note_view(sample, observations);
    for (Observation& seen : observations)
        if (seen.outcome == Outcome::unanswered &&
            (trace.is_full || !would_see_answer(seen, memory))) {
            seen.outcome = Outcome::none;
            seen.failure = "";
        }
    return observations;
}

// The kernel's clock is not read here, since a time namespace would give weir another. Its time is
// at least that of the latest packet, and it moves on by the length of each sample.
void TraceReader::set_time(const Sample& sample) {
    const Trace& trace = *sample.trace;
    const bool has_stepped = std::exchange(clock_steps_, sample.clock_steps) != sample.clock_steps;
    if (std::exchange(seed_, trace.seed) != trace.seed || (has_stepped && sample.replayed)) {
        connections_ = {};
        queries_ = {};
    }
    now_ = sample.replayed ? sample.start + sample.length : now_ + sample.length;
    if (!trace.packets.empty())
        now_ = std::max(now_, trace.packets.back().at());
}

void TraceReader::add_error(const TracedPacket& packet) {
    const bool ipv6 = packet.key.family == FLOW_IPV6;
    const std::uint8_t* quoted = packet.transport + ICMP_HEADER;
    const std::size_t ip_header = ipv6 ? 40 : 20;
    const Outcome outcome = outcome_of(packet.key);
    if (packet.size < ICMP_HEADER + ip_header + 8 || (!ipv6 && quoted[0] != 0x45) ||
        outcome == Outcome::none)
        return;
    flow_key key{.sport = load_be16(quoted + ip_header),
                 .dport = load_be16(quoted + ip_header + 2)};
    ipv6 ? read_ipv6_key(quoted, &key) : read_ipv4_key(quoted, &key);
    if (key.proto == PROTO_TCP)
        connections_.add_error(key, load_be32(quoted + ip_header + 4), outcome);
    else if (key.proto == PROTO_UDP && key.dport == DNS_PORT)
        queries_.add_error(key, outcome);
}

void TraceReader::note_view(const Sample& sample, std::span<const Observation> observations) {
    for (const Observation& seen : observations) {
        if (seen.is_attempt && (seen.has_succeeded() || seen.outcome == Outcome::refused))
            ++(seen.server_spoke || seen.outcome == Outcome::refused ? both_ways_ : one_way_);
        if (both_ways_ + one_way_ >= view_memory) {
            both_ways_ /= 2;
            one_way_ /= 2;
        }
    }
    // On a host's own link, weir knows the directions before any attempt has succeeded.
    const std::uint64_t sent = sample.totals.outbound.packets;
    if (both_ways_ + one_way_ == 0 && sent > 0 && sent < sample.totals.all.packets)
        both_ways_ = 1;
}

// Silence proves nothing where the feed lacks the answers, but a repeated SYN proves a failure on
// any feed. A repeated query does too. However, a feed without answers shows no query that
// succeeds, so counting its failures would make the resolver look dead.
bool TraceReader::would_see_answer(const Observation& seen, ServiceMemory& memory) const {
    if (seen.was_retried && (seen.key.proto == PROTO_TCP || both_ways_ + one_way_ == 0))
        return true;
    if (const KnownService* known = memory.find(seen.service()))
        return known->is_in_view;
    return both_ways_ > (tolerated_one_way - 1) * one_way_;
}

} // namespace weir::services
