// Takes apart a group in which two fields have many classes, such as both ends among many subnets.
#pragma once

#include <optional>
#include <vector>

#include "filters/table/group.hpp"

namespace weir::filters {

/// A function of a field. Its edges lead to numbers.
struct Mapping {
    TermId field = 0;
    std::vector<Edge> edges;
};

/// The groups add up to the original wherever `left` and `right` give different numbers.
struct Separation {
    std::vector<Group> groups;
    Mapping left;
    Mapping right;
};

/// Every member must test every field of the group.
/// Nothing unless that gives fewer counters, and no grid larger than largest_grid.
std::optional<Separation> separate(const Group& group, Forest& forest);

} // namespace weir::filters
