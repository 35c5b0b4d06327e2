#pragma once

#include <map>

#include "user/model/sample.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

/// Makes a notice when a fault of the feed leaves the sensor blind, and one when it sees again. A
/// fault that keeps returning, as silence does on a quiet link, must last longer each time.
class FeedAlarms {
public:
    std::vector<Notice> add(const Sample& sample);

private:
    struct Alarm {
        std::optional<FeedFault> fault; ///< While it lasts.
        bool is_told = false;
        Time first_seen, last_seen; ///< By the steady clock.
        Duration holdoff{};         ///< How long the next return must last to be told.
    };

    std::map<std::string, Alarm> alarms_; ///< By the notices' subject.
};

} // namespace weir::sensor
