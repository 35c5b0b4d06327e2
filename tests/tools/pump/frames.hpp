// The frame that a test run starts from.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tests/tools/pump/step.h"

namespace weir::pump {

/// All that a step does not set. It serves for both TCP and UDP, and has no checksums.
struct Blank {
    std::vector<std::uint8_t> bytes;
    std::uint8_t kind = FRAMES_PLAIN;
};

/// For "plain", "ipv6", "vlan" or "imix". Throws UsageError.
Blank blank_frame(std::string_view name);

} // namespace weir::pump
