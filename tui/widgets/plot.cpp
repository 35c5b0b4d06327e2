#include "tui/widgets/plot.hpp"

#include <cmath>

namespace weir::tui {
namespace {

constexpr char32_t no_dots = 0x2800;
constexpr std::array<std::array<char32_t, Plot::dots_across>, Plot::dots_down> dot_bits{
    {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}};

} // namespace

/// The height at dot `x`, from 0 to 1, interpolated between steps.
std::optional<double> Plot::level(const Series& series, int x) const {
    const int from_right = area_.width * dots_across - 1 - x;
    const auto step = std::ssize(series) - 1 - from_right / dots_per_step_;
    if (step < 0 || !series[step])
        return std::nullopt;
    const double rate = series[step].value_or(0);
    const double before = step > 0 ? series[step - 1].value_or(rate) : rate;
    const double back = static_cast<double>(from_right % dots_per_step_) / dots_per_step_;
    return std::min(std::lerp(rate, before, back) / top_, 1.0);
}

void Plot::set(int x, int height, Role role) {
    const int y = grow_ == Grow::up ? area_.height * dots_down - 1 - height : height;
    const int column = area_.x + x / dots_across, row = area_.y + y / dots_down;
    const char32_t drawn = canvas_.row(row)[column].point;
    canvas_.put(
        column, row,
        {(drawn == U' ' ? no_dots : drawn) | dot_bits[y % dots_down][x % dots_across], role});
}

void Plot::fill(const Series& series, const Shades& shades) {
    const int full = area_.height * dots_down;
    for (int x = 0; x < area_.width * dots_across && full > 0; ++x) {
        const auto share = level(series, x);
        if (!share)
            continue;
        // An idle second keeps one dot, which tells it from a second that nobody watched.
        const auto dots = std::max(1L, std::lround(*share * full));
        for (int height = 0; height < dots; ++height) {
            const int middle_of_cell = height / dots_down * dots_down + dots_down / 2;
            set(x, height, shades[middle_of_cell * shades.size() / full]);
        }
    }
}

void Plot::line(const Series& series, Role role) {
    const int highest = area_.height * dots_down - 1;
    std::optional<int> previous;
    for (int x = 0; x < area_.width * dots_across && highest > 0; ++x) {
        const auto share = level(series, x);
        if (!share) {
            previous.reset();
            continue;
        }
        const auto height = static_cast<int>(std::lround(*share * highest));
        const int from = previous.value_or(height);
        for (int dot = std::min(from + 1, height); dot <= std::max(from - 1, height); ++dot)
            set(x, dot, role);
        previous = height;
    }
}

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
