#include "user/sensor/triggers/hysteresis.hpp"

#include <algorithm>

namespace weir::sensor {
namespace {

/// A value that hovers about the threshold is one excursion: it must come back by this ratio.
constexpr double rearming_level = 0.8;

/// Measured seconds do not add up to round numbers.
constexpr auto timing_slack = std::chrono::milliseconds(100);

} // namespace

bool is_met(double value, const Trigger& trigger) {
    return value == trigger.threshold ? trigger.or_equal
                                      : trigger.below == (value < trigger.threshold);
}

Hysteresis::Change Hysteresis::step(const Trigger& trigger, double value, Duration elapsed,
                                    bool new_host) {
    if (since_firing_)
        *since_firing_ += elapsed;
    if (!is_met(value, trigger)) {
        time_met_ = {};
        const bool hovers = trigger.below ? value * rearming_level < trigger.threshold
                                          : value > trigger.threshold * rearming_level;
        if (armed_ || hovers)
            return Change::none;
        armed_ = true;
        return Change::rearmed;
    }

    time_met_ += elapsed;
    if (!(armed_ || new_host) || wait(trigger) > timing_slack)
        return Change::none;
    armed_ = false;
    since_firing_ = Duration::zero();
    return Change::fired;
}

Duration Hysteresis::wait(const Trigger& trigger) const {
    return std::max(trigger.sustain - time_met_,
                    trigger.cooldown - since_firing_.value_or(trigger.cooldown));
}

} // namespace weir::sensor
