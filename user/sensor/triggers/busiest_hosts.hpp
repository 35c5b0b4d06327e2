#pragma once

#include <span>

#include "user/model/sample.hpp"
#include "user/sensor/triggers/hysteresis.hpp"

namespace weir::sensor {

/// host.in or host.out, over samples that lasted for `seconds`.
Measurement busiest_hosts(const Trigger& trigger, std::span<const SamplePtr> samples,
                          double seconds);

inline bool watches_receivers(const Trigger& trigger) {
    return trigger.metric == "host.in";
}

} // namespace weir::sensor
