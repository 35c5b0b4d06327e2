// Trees that share a grid of counters, with one counter for each combination of their classes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "filters/plan/merge.hpp"
#include "filters/table/forest.hpp"
#include "filters/table/partition.hpp"

namespace weir::filters {

/// No grid has more counters than this, so that the busy ones stay in the CPU's cache.
inline constexpr std::uint64_t largest_grid = 4096;

/// The outcome applies where the tree is 1.
struct Member {
    TreeId tree = Forest::never;
    Outcome outcome;
    std::size_t goal = 0; ///< The number of the goal that it was made from.
};

using Classes = std::map<TermId, Partition>;

/// Adds the distinctions that `more` makes.
void refine(Classes& classes, const Classes& more);

/// The number of combinations, or some number above largest_grid.
std::uint64_t combinations(const Classes& classes);

struct Group {
    Group(std::vector<Member> trees, const Forest& forest);

    std::vector<Member> members;
    Classes classes; ///< Of each field that a member tests.
};

/// What each counter of a grid stands for.
struct Cells {
    std::vector<std::vector<Coefficient>> slots;
    std::vector<std::uint64_t> marks;
};

/// `fields` are the index's digits, the most significant first. Throws TooComplex if there are too
/// many coefficients to keep.
Cells cells_of(const Group& group, std::span<const TermId> fields, const Forest& forest);

} // namespace weir::filters
