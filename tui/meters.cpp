#include "tui/meters.hpp"

#include <cmath>

namespace weir::tui {

void draw_bar(Canvas& canvas, Rect area, double share, Role role) {
    const auto filled = static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * area.width));
    canvas.fill(area.cut_left(filled), {U'■', role});
    canvas.fill(area, {U'·', Role::border});
}

void draw_sparkline(Canvas& canvas, Rect area, const Series& series, Role role) {
    // The tallest blocks are left out, so that the lines of neighbouring rows do not touch.
    constexpr std::u32string_view heights = U"▁▂▃▄▅▆";
    const double peak = peak_of(series);
    for (const auto& rate : series) {
        const Rect column = area.cut_left(1);
        if (rate > 0)
            canvas.fill(column, {heights[std::lround(*rate / peak * (heights.size() - 1))], role});
        else if (rate)
            canvas.fill(column, {heights.front(), Role::border});
    }
}

} // namespace weir::tui
