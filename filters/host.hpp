// Follows a plan on the host.
#pragma once

#include <span>

#include "filters/plan.hpp"

namespace weir::filters {

Verdict follow(const Plan& plan, const FrameView& frame, std::span<counter> slots);

} // namespace weir::filters
