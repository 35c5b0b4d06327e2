#pragma once

#include <span>

#include "user/lists/metrics.hpp"
#include "user/model/sample.hpp"
#include "user/sensor/triggers/measurement.hpp"

namespace weir::sensor {

/// Measures host.in or host.out, over samples that together lasted for `seconds`.
Measurement busiest_hosts(const Trigger& trigger, std::span<const SamplePtr> samples,
                          double seconds);

inline bool watches_receivers(const Trigger& trigger) {
    return trigger.meter == Meter::busiest_host &&
           lists::metric_named(trigger.metric)->of_receivers;
}

} // namespace weir::sensor
