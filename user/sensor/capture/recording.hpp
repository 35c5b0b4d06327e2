// What the kernel must record so that each trigger finds its packets.
#pragma once

#include <optional>
#include <string>

#include "user/model/config.hpp"

namespace weir::sensor {

/// The expression that every packet of the trigger's captures matches; empty for any packet.
std::string capture_expression(const Trigger& trigger);

/// The bit that marks the packets of an expression.
std::optional<unsigned> mark_of(const std::string& expression, const Recording& recording);

/// An expression keeps the bit that it had in `previous`, so that a reload loses no lead-in.
Recording plan_recording(const Config& config, const Recording& previous);

} // namespace weir::sensor
