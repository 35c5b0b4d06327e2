// What a notice says, in the form that its receiver takes.
#pragma once

#include "user/model/incident.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

/// The JSON that a webhook gets, or the line for syslog.
std::string message_for(const Receiver& receiver, const Notice& notice);

/// All about an open incident, for a reader who has not heard of its beginning.
std::string state_of(const Incident& incident);

} // namespace weir::sensor
