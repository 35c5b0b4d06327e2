#pragma once

#include "user/model/incident.hpp"

namespace weir::lists {

/// An incident as a row of its list, and back.
Row row_of(const Incident& incident);
/// Nothing if its kind is one that only a later release knows.
std::optional<Incident> incident_of(const Row& row);

} // namespace weir::lists
