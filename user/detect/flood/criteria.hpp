// What makes unwanted traffic a flood.
#pragma once

#include "user/detect/flood/past.hpp"
#include "user/detect/targets.hpp"

namespace weir::detect {

struct FloodContext {
    const Past &stray, &others; ///< With the latest sample.
    Second now = 0;
    Second watched = 0;        ///< For how many seconds before this one.
    std::uint64_t seconds = 1; ///< The length of the latest sample.
    std::uint64_t sources = 0; ///< The limit.
};

/// A flood has this many packets a second, or else too many sources.
inline std::uint64_t flood_rate(std::uint64_t sources) {
    return std::max<std::uint64_t>(sources, tuning::flood_rate);
}

std::vector<Target> find_targets(const FloodContext& context);

/// Where these stray flows of one sample look like the start of a flood.
std::vector<Prefix> find_brewing(FlowSample flows, const FloodContext& context);

} // namespace weir::detect
