// Finds the hosts and networks at which flows converge.
#pragma once

#include <functional>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// Whether these flows, which all go to the prefix, are a flood.
using FloodTest = std::function<bool(const Prefix&, FlowSpan)>;

/// The hosts that pass the test, and the smallest networks that do where the flows are spread
/// evenly. What has fewer than `least_packets` is not tested.
std::vector<Prefix> locate(FlowSample flows, std::uint64_t least_packets, const FloodTest& test);

/// How many equal parts would be as even as these are: the inverse of Simpson's index.
double effective_number(const Map<HostKey>& amounts);

} // namespace weir::detect
