// Searches for one rule against the packets of one vector.
#pragma once

#include <optional>

#include "user/detect/filter/harm.hpp"

namespace weir::detect {

struct Search {
    const Scope& scope;
    const Harm& harm;
    /// The flood's flows. They show all of its busy senders, which its packets may not.
    FlowSpan flows;
    double most_collateral = tuning::most_collateral;
    /// If true, the rule gets only the terms that make it harmless. Otherwise it also names the
    /// flood's ports, and its senders if those are few.
    bool is_wide = false;
};

/// A harmless rule that matches all of the packets or, failing that, a good part of them.
std::optional<Rule> find_rule(const Search& search, PacketSpan packets);

} // namespace weir::detect
