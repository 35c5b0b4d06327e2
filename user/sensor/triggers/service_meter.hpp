#pragma once

#include <deque>

#include "user/model/sample.hpp"
#include "user/sensor/triggers/measurement.hpp"

namespace weir::sensor {

/// Measures one figure of services, such as `response` or `loss`, over the last seconds.
class ServiceMeter {
public:
    /// One second has too few measurements for a median or a share.
    static constexpr Duration span = std::chrono::seconds(10);

    void add(const Trigger& trigger, const Sample& sample);
    /// It is 0 if too little was measured. It names the server that did most to pass the threshold.
    [[nodiscard]] Measurement read(const Trigger& trigger) const;

private:
    struct Part {
        Time end; ///< By the steady clock.
        Quality sum;
        std::vector<std::pair<Address, Quality>> busiest;
    };

    std::deque<Part> parts_;
};

} // namespace weir::sensor
