#pragma once

#include <string_view>

namespace weir::sensor {

/// Sends a state such as "READY=1" as sd_notify(3) does, if systemd has started this process. weir
/// sends the one datagram itself, because Debian has no static libsystemd for the archive.
void tell_systemd(std::string_view state);

} // namespace weir::sensor
