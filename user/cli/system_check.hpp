// `weir check --system`.
#pragma once

#include "user/model/config.hpp"
#include "user/source/open.hpp"

namespace weir::cli {

/// Prints what this machine lets weir do with that configuration, and the cure for what it lacks.
/// It loads the programs but attaches none. Returns whether weir could count live traffic.
bool check_system(const Config& config, source::Options options);

} // namespace weir::cli
