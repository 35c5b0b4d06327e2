// One level of merging: a test that serves many diagrams, and what is left of them after it.
#pragma once

#include <compare>
#include <vector>

#include "filters/plan/diagram.hpp"

namespace weir::filters {

/// What is left to add up for one of the diagrams being merged.
struct Part {
    std::uint32_t bundle = 0;
    DiagramId diagram = Diagrams::never;

    auto operator<=>(const Part&) const = default;
};

/// Sorted, and none of them zero.
using Parts = std::vector<Part>;

/// A test with one *arm* for each range of values, and a *sequel* that runs after every arm. For
/// any frame, its arm (or `if_absent`) and the sequel add up to the parts that were forked.
struct Fork {
    TermId term = Terms::zero;
    std::vector<std::uint32_t> cuts; ///< The last value of each arm.
    std::vector<Parts> arms;
    Parts if_absent;
    Parts sequel;
};

/// None of the parts may be constant. Throws TooComplex.
Fork fork_on_first_term(const Parts& parts, Diagrams& diagrams);

} // namespace weir::filters
