// A plan: what to test and count for each frame. Both user space and the eBPF follow it.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "filters/compiler.hpp"
#include "filters/plan/term.hpp"
#include "filters/table/tables.hpp"

namespace weir::filters {

/// A step's place in its section. Steps lead only to earlier ones, and number 0 ends the section.
using StepId = std::uint32_t;
inline constexpr StepId end_of_section = 0;

/// Takes the values above the previous edge's, up to `last`.
struct Edge {
    std::uint32_t last = 0;
    std::uint32_t to = 0;

    auto operator<=>(const Edge&) const = default;
};

/// Branches on a term. The last edge ends at max_word.
struct Test {
    TermId term = 0;
    std::vector<Edge> edges;
    StepId if_absent = end_of_section;

    bool operator==(const Test&) const = default;
};

/// How many of the term's possible values take each edge.
std::vector<std::uint64_t> widths_of(const Test& test, const Terms& terms);
/// The test's *typical* outcome: the place that most of the term's possible values lead to.
std::uint32_t typical_of(const Test& test, const Terms& terms);

/// What a frame adds on its path. The sums wrap, so a later effect can take back an earlier one.
struct Effect {
    std::optional<std::uint32_t> slot; ///< Gets the frame's weight.
    std::uint64_t marks = 0;
    std::uint32_t matched = 0; ///< Lines matched so far, in a set that needs them counted.
    StepId next = end_of_section;
};

/// Runs one rule, instruction by instruction.
struct Run {
    Program program;
    StepId if_match = end_of_section;
    StepId otherwise = end_of_section;
};

/// Sets `matched` to zero and ends the section.
struct Reset {};

/// The frame is not selected: no more sections run.
struct Discard {};

struct End {};

using Step = std::variant<End, Test, Effect, Run, Reset, Discard, Shortcut>;

/// Steps that jump among themselves. No register is live between sections, so the eBPF can be cut
/// there.
struct Section {
    std::vector<Step> steps{End{}};
    StepId entry = end_of_section;

    StepId add(Step step) {
        steps.push_back(std::move(step));
        return static_cast<StepId>(steps.size() - 1);
    }
};

/// The figures that decode() works out: for each set its lines, then "any of its lines".
using FigureId = std::uint32_t;

/// A figure is a weighted sum of slots. This is one slot's weight in it, which may be negative.
struct Coefficient {
    FigureId figure = 0;
    std::int32_t times = 0;

    auto operator<=>(const Coefficient&) const = default;
};

struct Plan {
    Terms terms;
    std::vector<Section> sections; ///< Run in order.
    std::vector<std::vector<Coefficient>> slots;
    std::vector<std::size_t> set_sizes;
    std::vector<std::uint8_t> tables; ///< What the shortcuts look up.
};

Plan make_plan(const ParsedRules& rules, Strategy strategy);

} // namespace weir::filters
