// Many decision diagrams to a few sections that test each term about once.
#pragma once

#include <vector>

#include "filters/plan/diagram.hpp"

namespace weir::filters {

/// What is to happen where a rule matches.
struct Outcome {
    std::optional<FigureId> figure;
    std::uint64_t marks = 0;
    std::uint32_t matched = 0;
};

struct Goal {
    DiagramId diagram = Diagrams::never; ///< Within max_section_cost, to be merged.
    Outcome outcome;
    /// The set that it belongs to, if the diagram for "any line" of that is too large to merge.
    std::optional<std::size_t> tallied_set;
};

/// Appends sections, and the slots that they count in.
void merge(const std::vector<Goal>& goals, Diagrams& diagrams, Plan& plan);

/// Appends a section that discards the frames for which the diagram is 0.
void merge_selector(DiagramId selector, const Diagrams& diagrams, Plan& plan);

} // namespace weir::filters
