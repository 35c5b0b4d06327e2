// Finds the hosts and networks at which unwanted traffic makes a flood.
#pragma once

#include "user/detect/flood/recent_flows.hpp"
#include "user/detect/targets.hpp"

namespace weir::detect {

struct FloodContext {
    const RecentFlows &stray, &others; ///< They include the latest sample.
    Second now = 0;
    Second watched = 0;        ///< How many seconds weir had watched before this one.
    std::uint64_t seconds = 1; ///< The length of the latest sample.
    std::uint64_t sources = 0; ///< `suspect_sources`.
};

/// The packets a second that make a flood, for a `suspect_sources` of `sources`.
inline std::uint64_t flood_rate(std::uint64_t sources) {
    return std::max<std::uint64_t>(sources, tuning::flood_rate);
}

std::vector<Target> find_targets(const FloodContext& context);

/// The hosts and networks at which these stray flows of one sample look like a flood's start.
std::vector<Prefix> find_likely_targets(FlowSample flows, const FloodContext& context);

} // namespace weir::detect
