#pragma once

#include "tui/session.hpp"
#include "tui/widgets/canvas.hpp"

namespace weir::tui {

/// Draws everything on a blank canvas: header, tabs, the view, any status, and the key bar.
void draw_screen(Canvas& canvas, Session& session);

} // namespace weir::tui
