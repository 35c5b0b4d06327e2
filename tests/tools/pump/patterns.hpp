// The traffic that the pump plays.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "tests/tools/pump/step.h"

namespace weir::pump {

/// Gives the packet with that number, the same on every machine.
using Pattern = std::function<Step(std::uint64_t)>;

/// This pattern has sequence numbers, so it needs FRAMES_NUMBERED.
inline constexpr std::string_view numbered_pattern = "connections";

/// Throws UsageError.
Pattern parse_pattern(std::string_view text);

/// A whole number above 0. Throws UsageError.
std::uint32_t parse_count(std::string_view text);

/// Which of a NIC's queues would get the packet: always the same for a flow.
unsigned queue_of(const Step& step, unsigned queues);

} // namespace weir::pump
