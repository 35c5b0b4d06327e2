// Tells when a flood has changed so much that an operator must hear of it again.
#pragma once

#include <string>
#include <vector>

#include "user/model/incident.hpp"

namespace weir::detect {

/// Phrases such as "has gained syn" and "has spread from 192.0.2.10". There are none unless the
/// flood has gained a vector, widened to a network or grown tenfold.
std::vector<std::string> changes_between(const Incident& before, const Incident& now);

/// Whether `second`, the latest second of a flood, has a strong new vector that would be lost in
/// `sum`, the flood so far: its share of the sum would be too small to get a name or a rule.
/// `known` has the vectors that are not new.
bool would_hide_a_vector(const Attack& sum, const Attack& second, const Suspect& known);

} // namespace weir::detect
