#pragma once

#include "tui/backend/backend.hpp"
#include "user/common/signals.hpp"

namespace weir::tui {

/// The signals that run() acts on. Make them before any thread.
Signals view_signals();

/// Shows the terminal view until the operator quits or a signal ends it. Throws Error, with the
/// terminal restored, if the terminal cannot be used or the backend fails.
void run(Backend& backend, Signals& signals);

} // namespace weir::tui
