#include "tui/widgets/plot.hpp"

#include <cmath>

#include "user/common/text.hpp"

namespace weir::tui {

TimeAxis::TimeAxis(const Scene& scene, Rect plot)
    : snapshot_(scene.snapshot), plot_(plot), step_(snapshot_->step) {
    constexpr std::int64_t fewest_steps = 30;
    const Snapshot& snapshot = *snapshot_;
    const Trail& trail = snapshot.trail;
    const Time first = trail.empty() ? snapshot.cursor : trail.front()->start;
    const Time newest = trail.empty() ? snapshot.cursor : trail.back()->start;

    const int dots = plot.width * Plot::dots_across;
    if (const std::optional<Zoomed>& span = snapshot.zoomed) {
        steps_ = std::max(dots, 1);
        step_ = span->length() / steps_;
        last_ = span->until - step_;
        return;
    }
    const auto known = std::max<std::int64_t>((newest - first) / snapshot.step, fewest_steps);
    while (known * dots_per_step_ * 3 / 2 <= dots)
        dots_per_step_ *= 2;
    steps_ = dots / dots_per_step_ + 1;
    last_ = std::min(newest, snapshot.cursor + steps_ / 2 * snapshot.step);
}

Series TimeAxis::series(Measure measure, const Pick& pick) const {
    return series_of(*snapshot_, last_, steps_, measure, pick);
}

Time TimeAxis::time_at(int column) const {
    const int dots_back = (plot_.right() - 1 - column) * Plot::dots_across;
    return last_ - dots_back / dots_per_step_ * step_;
}

/// The column where the step that ends at `time` ends.
int TimeAxis::column_of(Time time) const {
    const auto steps_back = (last_ + step_ - time) / step_;
    return plot_.right() - 1 - static_cast<int>(steps_back * dots_per_step_ / Plot::dots_across);
}

Duration TimeAxis::label_interval() const {
    const int columns_apart = snapshot_->zoomed ? 9 : 18;
    const Duration least = step_ * columns_apart * Plot::dots_across / dots_per_step_;
    for (const int seconds : {5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400})
        if (std::chrono::seconds(seconds) >= least)
            return std::chrono::seconds(seconds);
    return std::chrono::ceil<std::chrono::days>(least);
}

void TimeAxis::draw(Canvas& canvas, const Scene& scene) const {
    const Rect border = plot_.row(plot_.height);
    if (scene.settings.paused) {
        const Time end = snapshot_->cursor + snapshot_->step;
        const Duration window = snapshot_->stored ? snapshot_->step : scene.settings.window;
        const int right = std::clamp(column_of(end), border.x, border.right() - 1);
        const int left = std::max(std::min(column_of(end - window) + 1, right), border.x);
        canvas.fill({left, border.y, right - left + 1, 1}, {U'━', Role::warning});
        canvas.put(right, border.y, {U'▲', Role::warning});
    }
    const Duration interval = label_interval();
    const bool by_day = interval >= std::chrono::days(1);
    const char* format = interval >= std::chrono::minutes(1) ? " %H:%M " : " %H:%M:%S ";
    // Hours count from the local midnight, and a day's name stands under its noon.
    const Time end = snapshot_->zoomed ? snapshot_->zoomed->until : align_down(last_, interval);
    for (Time time = end - std::chrono::hours(by_day ? 12 : 0); column_of(time) > border.x;
         time -= interval) {
        const Text label{{local_text(time, by_day ? " %a %e " : format), Role::faint}};
        const Rect place{column_of(time) - width_of(label) / 2, border.y, width_of(label), 1};
        if (place.x >= border.x && place.right() <= border.right() &&
            canvas.holds_only(place, U'─'))
            canvas.print(place, label);
    }
}

double scale_for(double peak) {
    const double decade = std::pow(10, std::floor(std::log10(std::max(peak, 1.0))));
    for (const double factor : {1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0})
        if (factor * decade >= peak)
            return factor * decade;
    return 10 * decade;
}

void draw_scale(Canvas& canvas, Rect gutter, double top, Plot::Grow grow) {
    gutter.cut_right(1);
    const int labels = gutter.height >= 16 ? 4 : 1 + int{gutter.height >= 6};
    for (int label = 0; label < labels && !gutter.empty(); ++label) {
        const int from_edge = gutter.height * label / labels;
        const int row = grow == Plot::Grow::up ? from_edge : gutter.height - 1 - from_edge;
        const double rate = top * (labels - label) / labels;
        canvas.print(gutter.row(row), {{si_number(rate), Role::faint}}, Align::right);
    }
}

namespace {

constexpr char32_t no_dots = 0x2800;
constexpr std::array<std::array<char32_t, Plot::dots_across>, Plot::dots_down> dot_bits{
    {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}};

} // namespace

Plot::Plot(Rect area, int dots_per_step, double top, Grow grow)
    : area_(area), dots_per_step_(dots_per_step), top_(top), grow_(grow),
      cells_(static_cast<std::size_t>(area.width) * area.height, {no_dots}) {}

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
    Glyph& cell = cells_[y / dots_down * area_.width + x / dots_across];
    cell = {cell.point | dot_bits[y % dots_down][x % dots_across], role};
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

void Plot::draw(Canvas& canvas) const {
    for (int y = 0; y < area_.height; ++y)
        for (int x = 0; x < area_.width; ++x)
            if (const Glyph cell = cells_[y * area_.width + x]; cell.point != no_dots)
                canvas.put(area_.x + x, area_.y + y, cell);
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
