#include "user/sensor/triggers/hysteresis.hpp"

#include <algorithm>

namespace weir::sensor {
namespace {

/// A surge of a few packets a second has dips by chance.
constexpr auto surge_rest = std::chrono::seconds(30);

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
        time_back_ = hovers ? Duration{} : time_back_ + elapsed;
        if (armed_ || hovers || (trigger.of_usual && time_back_ + timing_slack < surge_rest))
            return Change::none;
        armed_ = true;
        return Change::rearmed;
    }

    time_met_ += elapsed;
    time_back_ = {};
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
