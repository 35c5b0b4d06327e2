#pragma once

#include "tui/canvas.hpp"
#include "tui/scene.hpp"

namespace weir::tui {

/// The top line: source, hook, rates, whether the figures are exact, and which time they are of.
void draw_header(Canvas& canvas, Rect line, const Scene& scene);

} // namespace weir::tui
