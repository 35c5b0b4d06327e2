#include "tui/axes.hpp"

#include <cmath>

#include "user/common/text.hpp"

namespace weir::tui {

TimeAxis::TimeAxis(const Scene& scene, Rect plot) : snapshot_(scene.snapshot), plot_(plot) {
    constexpr std::int64_t fewest_steps = 30;
    const Snapshot& snapshot = *snapshot_;
    const Trail& trail = snapshot.trail;
    const Time first = trail.empty() ? snapshot.cursor : trail.front()->start;
    const Time newest = trail.empty() ? snapshot.cursor : trail.back()->start;

    const int dots = plot.width * Plot::dots_across;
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
    return last_ - dots_back / dots_per_step_ * snapshot_->step;
}

/// The column where the step that ends at `time` ends.
int TimeAxis::column_of(Time time) const {
    const auto steps_back = (last_ + snapshot_->step - time) / snapshot_->step;
    return plot_.right() - 1 - static_cast<int>(steps_back * dots_per_step_ / Plot::dots_across);
}

Duration TimeAxis::label_interval() const {
    constexpr int columns_apart = 18;
    const Duration least = snapshot_->step * columns_apart * Plot::dots_across / dots_per_step_;
    for (const int seconds : {5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400})
        if (std::chrono::seconds(seconds) >= least)
            return std::chrono::seconds(seconds);
    return least;
}

void TimeAxis::draw(Canvas& canvas, const Scene& scene) const {
    const Rect border = plot_.row(plot_.height);
    if (scene.settings.paused) {
        const Time end = snapshot_->cursor + snapshot_->step;
        const Duration window = snapshot_->stored ? snapshot_->step : scene.settings.window;
        const int right = column_of(end);
        const int left = std::max(std::min(column_of(end - window) + 1, right), border.x);
        canvas.fill({left, border.y, right - left + 1, 1}, {U'━', Role::warning});
        canvas.put(right, border.y, {U'▲', Role::warning});
    }
    const Duration interval = label_interval();
    const char* format = interval >= std::chrono::minutes(1) ? " %H:%M " : " %H:%M:%S ";
    for (Time time = align_down(last_, interval); column_of(time) > border.x; time -= interval) {
        const Text label{{clock_text(time, format), Role::faint}};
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

} // namespace weir::tui
