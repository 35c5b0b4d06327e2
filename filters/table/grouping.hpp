// Packs trees into a few grids, each of which costs a frame its look-ups and one counter. The
// trees that fit no grid go into cascades, which cost more.
#pragma once

#include <cstddef>
#include <vector>

#include "filters/table/cascade.hpp"

namespace weir::filters {

struct Grouping {
    std::vector<Group> groups;
    std::vector<Cascade> cascades;
    std::vector<Member> refused; ///< Those for which there is no room.
};

Grouping group_members(const std::vector<Member>& members, Forest& forest);

} // namespace weir::filters
