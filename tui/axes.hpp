// The scales of a graph.
#pragma once

#include "tui/plot.hpp"

namespace weir::tui {

/// The columns at the left of a graph that hold its rates.
inline constexpr int gutter_width = 6;

/// Which steps a graph of a given width shows. It zooms out as the trail grows, and scrolls to
/// keep the cursor in sight.
class TimeAxis {
public:
    TimeAxis(const Scene& scene, Rect plot);

    [[nodiscard]] int dots_per_step() const { return dots_per_step_; }
    [[nodiscard]] Series series(Measure measure, const Pick& pick) const;
    [[nodiscard]] Time time_at(int column) const;

    /// Sets times into the border below the plot and, while paused, marks the report's window.
    void draw(Canvas& canvas, const Scene& scene) const;

private:
    [[nodiscard]] int column_of(Time time) const;
    [[nodiscard]] Duration label_interval() const;

    SnapshotPtr snapshot_;
    Rect plot_;
    int dots_per_step_ = 1;
    int steps_ = 0;
    Time last_;
};

/// A round rate that is no less than `peak`.
double scale_for(double peak);

/// Writes rates in the gutter beside a plot.
void draw_scale(Canvas& canvas, Rect gutter, double top, Plot::Grow grow = Plot::Grow::up);

} // namespace weir::tui
