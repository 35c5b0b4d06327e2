// Finds the hosts and networks at which flows converge.
#pragma once

#include <functional>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// Whether these flows, which all go to the prefix, are a flood.
using FloodTest = std::function<bool(const Prefix&, FlowSpan)>;

/// The hosts that pass the test, and the smallest networks that do where the flows are spread
/// evenly. A host or network with fewer than `least_packets` is not tested.
std::vector<Prefix> locate(FlowSample flows, std::uint64_t least_packets, const FloodTest& test);

/// The inverse of Simpson's index. It is 10 for ten equal amounts, and near 1 if one dwarfs the
/// rest.
double effective_number(const Map<HostKey>& amounts);

} // namespace weir::detect
