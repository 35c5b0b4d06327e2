// The traffic that a rule on a line, on total or on drops is about.
#pragma once

#include <string>
#include <vector>

#include "user/model/sample.hpp"
#include "user/sensor/triggers/usual.hpp"

namespace weir::sensor {

Counter traffic_of(const Trigger& trigger, const Sample& sample);

/// What a rule on the usual learns: bits, packets or both. Nothing for any other rule.
std::vector<Usual> usuals_for(const Trigger& trigger);

/// The same for each trigger, taught by the history in `directory` up to `until`. It can be slow.
std::vector<std::vector<Usual>> usuals_from_history(const std::vector<Trigger>& triggers,
                                                    const std::string& directory, Time until);

} // namespace weir::sensor
