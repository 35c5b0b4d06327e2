#pragma once

#include "tui/backend/threads.hpp"

namespace weir::tui {

/// Shows the terminal view until the operator quits or a signal ends it. Throws Error, with the
/// terminal restored, if the terminal cannot be used or the backend fails.
void run(BackendSetup setup);

} // namespace weir::tui
