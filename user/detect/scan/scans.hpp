// What the triggers on scans need to know of their detector.
#pragma once

#include <optional>

#include "user/model/findings.hpp"

namespace weir::detect {

/// How far back the triggers on hosts look.
inline constexpr auto trigger_span = std::chrono::seconds(30);

/// The kind whose suspects are the culprits of a trigger on `scan.addresses` or `scan.ports`. Null
/// for any other trigger.
const AlarmKind* scan_kind_of(const Trigger& trigger);

/// The limits by which such triggers need scans to be judged, if there are any such triggers. They
/// look back less far than the list of suspects does, and their thresholds may be lower.
std::optional<SuspectLimits> limits_of_triggers(const Config& config);

} // namespace weir::detect
