#pragma once

#include <vector>

#include "user/model/config.hpp"

namespace weir::sensor {

/// A value that hovers about the threshold is one excursion, so it must come back by this ratio.
inline constexpr double rearming_level = 0.8;

/// What a trigger's metric stands at.
struct Measurement {
    double value = 0;
    std::vector<Network> hosts; ///< Those that it is about, the worst first.
    bool convicted = false;     ///< Each of them passes the threshold, and is not merely first.
};

/// Whether the rule holds for the value.
inline bool is_met(double value, const Trigger& trigger) {
    return value == trigger.threshold ? trigger.or_equal
                                      : trigger.below == (value < trigger.threshold);
}

} // namespace weir::sensor
