// Ourmon's fixed filters, seen as filter-sets.
#pragma once

#include "user/model/sample.hpp"

namespace weir {

/// Its lines are counted by bpf/fixed.h. Their expressions only choose a capture's packets.
struct FixedSet : FilterSet {
    fixed_counter first{}; ///< The lines' counters are consecutive.

    [[nodiscard]] SetSample counts_in(const Sample& sample) const;
};

/// Those that are on, with Ourmon's labels.
std::vector<FixedSet> fixed_sets(const FixedFilters& fixed);

} // namespace weir
