#include "user/model/flood.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <span>

#include "user/model/packed_flows.hpp"

namespace weir {
namespace {

/// With fewer flows in the flow sample, a host's or a port's share is mostly chance.
constexpr std::uint64_t least_sampled = 8;

/// The wide side is taken to have a role if one in so many of the sampled flows has.
constexpr std::size_t role_share = 8;

/// Merges a sketch of bit_sketch_add() into one of sketch_add(), which may be smaller.
void merge_bits(std::span<__u8> ranks, std::span<const __u32> bits) {
    const std::size_t group = bits.size() / ranks.size();
    for (std::size_t i = 0; i < bits.size(); ++i)
        ranks[i / group] = std::max<int>(ranks[i / group], std::bit_width(bits[i]));
}

host_summary blank_summary(const Address& host) {
    host_summary summary{.family = host.version};
    std::memcpy(summary.address, host.bytes.data(), sizeof summary.address);
    return summary;
}

/// Scales the counts of a flow sample up to those of the whole flood.
class Scale {
public:
    Scale(const flood& whole, const std::vector<SampledFlow>& sample) {
        Counter sampled{};
        for (const SampledFlow& each : sample)
            sampled += each.flow.traffic();
        flows_ = ratio(whole.flows, sample.size());
        packets_ = ratio(whole.traffic.packets, sampled.packets);
        bytes_ = ratio(whole.traffic.bytes, sampled.bytes);
    }

    void apply(host_summary& summary) const {
        sent_counts& sent = summary.sent;
        received_counts& got = summary.received;
        multiply(flows_, {&summary.flows, &sent.attempts, &got.attempts});
        multiply(packets_, {&sent.tcp, &sent.udp, &sent.syn, &sent.synack, &sent.pings});
        multiply(packets_, {&got.tcp, &got.udp, &got.fin, &got.rst});
        multiply(packets_, {&got.unreachable, &got.redirects, &got.expired});
        apply(sent.traffic);
        apply(got.traffic);
        apply(summary.sent_ports);
        apply(summary.received_ports);
    }

private:
    static double ratio(std::uint64_t whole, std::uint64_t part) {
        return static_cast<double>(whole) / static_cast<double>(std::max<std::uint64_t>(part, 1));
    }

    static void multiply(double factor, std::initializer_list<__u64*> counts) {
        for (__u64* count : counts)
            *count = std::llround(static_cast<double>(*count) * factor);
    }

    void apply(Counter& traffic) const {
        multiply(packets_, {&traffic.packets});
        multiply(bytes_, {&traffic.bytes});
    }

    void apply(port_sample& ports) const {
        for (int i = 0; i < SAMPLED_PORTS; ++i)
            if (ports.traffic[i].packets >= least_sampled)
                apply(ports.traffic[i]);
    }

    double flows_, packets_, bytes_;
};

unsigned common_roles(const std::vector<SampledFlow>& sample) {
    unsigned common = 0;
    for (const unsigned roles : {ROLE_ATTEMPT, ROLE_ACCEPTS, ROLE_TALKS, ROLE_ANSWERS}) {
        const std::size_t flows = std::ranges::count_if(sample, [&](const SampledFlow& each) {
            return (flow_roles(&each.flow.key, &each.flow.tally) & roles) != 0;
        });
        common |= flows * role_share >= sample.size() ? roles : 0;
    }
    return common;
}

// These two do for the sketches of the wide side what summary_add_sent() and
// summary_add_received() do for one flow.

void add_destinations(host_summary& summary, const flood& whole, unsigned roles) {
    merge_bits(summary.peers, whole.peers);
    if ((roles & ROLE_ATTEMPT) != 0)
        merge_bits(summary.tried_peers, whole.peers);
    if ((roles & ROLE_TALKS) != 0)
        merge_bits(summary.answered_peers, whole.peers);
    if ((roles & ROLE_ANSWERS) != 0)
        merge_bits(summary.served_callers, whole.peers);
    if (summary.sent.tcp + summary.sent.udp == 0)
        return;
    merge_bits(summary.sent.tcp > 0 ? summary.tcp_ports : summary.udp_ports, whole.peer_ports);
    if ((roles & ROLE_ATTEMPT) != 0)
        merge_bits(summary.tried_ports, whole.peer_ports);
    if ((roles & ROLE_TALKS) != 0)
        merge_bits(summary.answered_ports, whole.peer_ports);
}

void add_sources(host_summary& summary, const flood& whole, unsigned roles) {
    if ((roles & ROLE_ATTEMPT) != 0)
        merge_bits(summary.callers, whole.peers);
    if ((roles & ROLE_TALKS) != 0)
        merge_bits(summary.served_callers, whole.peers);
    if ((roles & (ROLE_ACCEPTS | ROLE_ANSWERS)) == 0)
        return;
    merge_bits(summary.answered_peers, whole.peers);
    if (summary.received.tcp + summary.received.udp > 0)
        merge_bits(summary.answered_ports, whole.peer_ports);
}

} // namespace

flow_key Flood::shared_key() const {
    slot pattern{.id = key.id};
    std::ranges::copy(key.addresses, pattern.addresses);
    return Flow::of(pattern, true).key;
}

Address Flood::address() const {
    const Flow flow{shared_key()};
    return key.from_network != 0 ? flow.source() : flow.destination();
}

bool Flood::holds(const flow_key& flow, flow_seen seen) const {
    slot packed{.id = id_of(&flow) | (flow.proto == PROTO_TCP ? std::uint64_t{seen} << 8 : 0)};
    pack_addresses(&packed, &flow, true);
    return distance_from(&key, &packed, true) == 0;
}

std::optional<slot> light_slot(const Flow& flow) {
    return flow.tally.packets < HEAVY_PACKETS ? slot_of(flow) : std::nullopt;
}

void FloodRecord::add(const flood& more) {
    sum_->traffic += more.traffic;
    sum_->l3_bytes += more.l3_bytes;
    sum_->flows += more.flows;
    const auto unite = [](std::span<__u32> sum, std::span<const __u32> bits) {
        std::ranges::transform(sum, bits, sum.begin(), std::bit_or{});
    };
    unite(sum_->flow_sketch, more.flow_sketch);
    unite(sum_->peers, more.peers);
    unite(sum_->peer_ports, more.peer_ports);
    for (std::uint32_t place = 0; place < samples_; ++place)
        if (more.priorities[place] != 0)
            keep_sample(sum_.get(), place, more.priorities[place], &more.samples[place], true);
}

Flood FloodRecord::finish() const {
    Flood result{.key = key_, .l3_bytes = sum_->l3_bytes};
    host_summary& summary = result.summary = blank_summary(result.address());
    const auto add_flow = key_.from_network != 0 ? summary_add_sent : summary_add_received;
    for (std::uint32_t place = 0; place < samples_; ++place) {
        if (sum_->priorities[place] == 0)
            continue;
        const Flow flow = Flow::of(sum_->samples[place], true);
        result.sample.push_back({flow, sum_->priorities[place]});
        add_flow(&summary, &flow.key, &flow.tally);
    }
    merge_bits(result.peers, sum_->peers);
    Scale(*sum_, result.sample).apply(summary);
    (key_.from_network != 0 ? add_destinations : add_sources)(summary, *sum_,
                                                              common_roles(result.sample));
    (key_.from_network != 0 ? summary.sent.traffic : summary.received.traffic) = sum_->traffic;
    return result;
}

std::vector<host_summary> FloodRecord::busy_hosts(const Flood& finished) const {
    std::vector<host_summary> busy;
    const Scale scale(*sum_, finished.sample);
    for (const bool sends : {false, true}) {
        if (finished.is_of_one_host() && sends == (key_.from_network != 0)) {
            busy.push_back(finished.summary);
            continue;
        }
        std::map<Address, std::vector<const Flow*>> by_host;
        for (const auto& [flow, priority] : finished.sample)
            by_host[sends ? flow.source() : flow.destination()].push_back(&flow);
        for (const auto& [host, flows] : by_host) {
            if (flows.size() < least_sampled)
                continue;
            host_summary& summary = busy.emplace_back(blank_summary(host));
            for (const Flow* flow : flows)
                (sends ? summary_add_sent : summary_add_received)(&summary, &flow->key,
                                                                  &flow->tally);
            scale.apply(summary);
        }
    }
    return busy;
}

void FloodRecord::add_flows_to(flow_sketch& sketch) const {
    merge_bits(sketch.registers, sum_->flow_sketch);
}

} // namespace weir
