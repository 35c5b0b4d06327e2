// What a notice says, in the form that its receiver takes.
#pragma once

#include "user/model/incident.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

/// The JSON that a webhook gets, or the line for syslog.
std::string message_for(const Receiver& receiver, const Notice& notice);

/// All about an open incident, for a reader who has not heard of its beginning.
std::string state_of(const Incident& incident);

/// Puts into a code span each word of printable text that could become an emoji, a link, a mention
/// or emphasis. The same Markdown must do for Slack, Mattermost, Discord and Google Chat, because a
/// URL does not always tell which it is.
std::string markdown_line(std::string_view text);

/// A code block from which a tcpdump expression can be copied.
std::string markdown_filter(std::string filter);

} // namespace weir::sensor
