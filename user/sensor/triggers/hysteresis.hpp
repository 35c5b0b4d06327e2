#pragma once

#include <optional>
#include <vector>

#include "user/model/config.hpp"

namespace weir::sensor {

/// A value that hovers about the threshold is one excursion: it must come back by this ratio.
inline constexpr double rearming_level = 0.8;

/// What a trigger's metric stands at.
struct Measurement {
    double value = 0;
    std::vector<Network> hosts; ///< Those that it is about, the worst first.
    bool convicted = false;     ///< Each of them passes the threshold, and is not merely first.
};

/// Whether the rule holds for the value.
bool is_met(double value, const Trigger& trigger);

/// When a trigger fires: once for each stay past its threshold. It keeps time by adding up the
/// steps, so setting the clock does not disturb it.
class Hysteresis {
public:
    enum class Change { none, fired, rearmed };

    /// The value was `value` for the last `elapsed`. With `new_host`, a trigger that has fired may
    /// do so again without the value having come back.
    Change step(const Trigger& trigger, double value, Duration elapsed, bool new_host = false);

    [[nodiscard]] bool is_armed() const { return armed_; }
    /// How much longer the rule must hold before it can fire.
    [[nodiscard]] Duration wait(const Trigger& trigger) const;

private:
    bool armed_ = true;
    Duration time_met_{}, time_back_{};
    std::optional<Duration> since_firing_;
};

} // namespace weir::sensor
