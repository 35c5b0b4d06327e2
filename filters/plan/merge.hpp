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

/// A rule as a diagram, and what a match does.
struct Goal {
    DiagramId diagram = Diagrams::never; ///< Within max_section_cost, to be merged.
    Outcome outcome;
    /// The rule's set, if that set is *tallied*: the diagram for "any of its lines" is too large,
    /// so the lines that match are counted in `matched` instead.
    std::optional<std::size_t> tallied_set;
};

/// Appends sections, and the slots that they count in.
void merge(const std::vector<Goal>& goals, Diagrams& diagrams, Plan& plan);

/// Appends a section that discards the frames for which the diagram is 0.
void merge_selector(DiagramId selector, const Diagrams& diagrams, Plan& plan);

} // namespace weir::filters
