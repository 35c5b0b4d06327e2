// The flows that go to one service, or to one host, in one sample.
#pragma once

#include "user/analysis/keys.hpp"
#include "user/model/attack.hpp"

namespace weir::services {

/// It is never empty. Its flows belong to the caller of Past::weigh(), and are changed in place.
using Group = std::vector<WeightedFlow*>;

using analysis::destination_of;
using analysis::source_of;

double packets_of(const Group& flows, const auto& is_counted) {
    double packets = 0;
    for (const WeightedFlow* flow : flows)
        packets += is_counted(*flow) ? static_cast<double>(flow->packets()) : 0;
    return packets;
}

inline double packets_of(const Group& flows) {
    return packets_of(flows, [](const WeightedFlow&) { return true; });
}

/// The packets that weir really saw. packets_of() scales them up by each flow's weight.
inline std::uint64_t seen_packets_of(const Group& flows) {
    std::uint64_t seen = 0;
    for (const WeightedFlow* flow : flows)
        seen += flow->own.packets;
    return seen;
}

void set_state(const Group& flows, ReplyState state, const auto& is_chosen) {
    for (WeightedFlow* flow : flows)
        flow->reply = is_chosen(*flow) ? state : flow->reply;
}

/// Whether nearly all of the packets have one size, as those of an attack tool do.
inline bool has_one_size(const Group& flows) {
    constexpr double least_share = 0.8; // This leaves room for the real clients among them.
    analysis::Map<std::uint64_t> by_size;
    std::uint64_t most = 0;
    for (const WeightedFlow* flow : flows)
        if (flow->own.bytes % flow->own.packets == 0)
            most = std::max(most, by_size.entry(flow->mean_size()).second += flow->packets());
    return static_cast<double>(most) >= least_share * packets_of(flows);
}

} // namespace weir::services
