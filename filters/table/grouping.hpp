// Packs trees into a few groups, each of which costs a frame its look-ups and one counter.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "filters/table/pair.hpp"

namespace weir::filters {

struct Grouping {
    std::vector<Group> groups;
    std::vector<std::pair<Mapping, Mapping>>
        inequalities;                 ///< The two must differ for the groups to hold.
    std::vector<std::size_t> refused; ///< The members for which there is no room.
};

Grouping group_members(const std::vector<Member>& members, Forest& forest);

} // namespace weir::filters
