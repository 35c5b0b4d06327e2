#pragma once

#include "tui/canvas.hpp"

namespace weir::tui {

/// The keys, in a box over the middle of `area`. Keeps `scroll` within what there is to see.
void draw_help(Canvas& canvas, Rect area, int& scroll);

} // namespace weir::tui
