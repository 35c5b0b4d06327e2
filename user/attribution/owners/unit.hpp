#pragma once

#include <string>
#include <string_view>

namespace weir::attribution {

/// The outermost container in a cgroup's path, as in "docker-0123456789ab", or else the innermost
/// systemd unit. Empty if it has neither.
std::string unit_of(std::string_view path);

} // namespace weir::attribution
