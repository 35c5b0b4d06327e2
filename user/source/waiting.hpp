#pragma once

#include "user/model/source.hpp"

namespace weir::source {

enum class WakeReason { readable, time_reached, wait_ended };

/// Sleeps until `fd` (or -1) is readable, `until` comes or `wait` ends. Calls `wait.pump` often.
WakeReason await(int fd, const Wait& wait, SteadyTime until);

/// For work that never sleeps. Calls `wait.pump`, and returns whether the deadline has passed or an
/// interrupt has come.
bool wait_has_ended(const Wait& wait);

} // namespace weir::source
