// Ourmon's fixed filters, seen as filter-sets.
#pragma once

#include "user/model/sample.hpp"

namespace weir {

/// bpf/fixed.h counts these lines. Their expressions serve only to choose a capture's packets.
struct FixedSet : FilterSet {
    fixed_counter first{}; ///< The lines' counters are consecutive.

    [[nodiscard]] SetSample counts_in(const Sample& sample) const;
};

/// Those that are on, with Ourmon's labels.
std::vector<FixedSet> fixed_sets(const FixedFilters& fixed);

} // namespace weir
