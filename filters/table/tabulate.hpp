// Goals to a shortcut for the frames of one shape.
#pragma once

#include <vector>

#include "filters/plan/merge.hpp"
#include "filters/table/layout.hpp"
#include "filters/table/shape.hpp"

namespace weir::filters {

/// Goals keep their order, and those of a tallied set stay together.
struct Tabulation {
    Shortcut shortcut;
    std::vector<Goal> taken; ///< The goals that the shortcut counts.
    std::vector<Goal> refused;
};

/// Appends the slots that the shortcut counts in.
Tabulation tabulate(const std::vector<Goal>& goals, const Shape& shape, const Diagrams& diagrams,
                    Layout& layout, Plan& plan);

} // namespace weir::filters
