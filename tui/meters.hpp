// Pictures one row high.
#pragma once

#include "tui/canvas.hpp"
#include "tui/scene.hpp"

namespace weir::tui {

/// Fills `share`, from 0 to 1, of the area.
void draw_bar(Canvas& canvas, Rect area, double share, Role role);

/// A column for each rate, scaled to the highest.
void draw_sparkline(Canvas& canvas, Rect area, const Series& series, Role role);

} // namespace weir::tui
