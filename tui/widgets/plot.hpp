// Rates as pictures: plots with their axes, bars and sparklines.
#pragma once

#include <array>

#include "tui/views/scene.hpp"
#include "tui/widgets/canvas.hpp"

namespace weir::tui {

/// The columns at the left of a graph that hold its rates.
inline constexpr int gutter_width = 6;

/// Which steps a graph of a given width shows. It zooms out as the trail grows, and scrolls to
/// keep the cursor in sight. An hour, a day or a week of the history fills it exactly.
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
    Duration step_;
    Time last_;
};

/// Series drawn in Braille dots, two across and four down in each cell, newest at the right.
class Plot {
public:
    static constexpr int dots_across = 2, dots_down = 4;

    enum class Grow { up, down };
    using Shades = std::array<Role, 3>; ///< From the base line outwards.

    /// `top` is the rate that reaches the far edge.
    Plot(Rect area, int dots_per_step, double top, Grow grow = Grow::up);

    void fill(const Series& series, const Shades& shades);
    /// A cell has one colour: that of the last line to cross it.
    void line(const Series& series, Role role);

    void draw(Canvas& canvas) const;

private:
    [[nodiscard]] std::optional<double> level(const Series& series, int x) const;
    void set(int x, int height, Role role);

    Rect area_;
    int dots_per_step_;
    double top_;
    Grow grow_;
    Glyphs cells_;
};

/// A round rate that is no less than `peak`.
double scale_for(double peak);

/// Writes rates in the gutter beside a plot.
void draw_scale(Canvas& canvas, Rect gutter, double top, Plot::Grow grow = Plot::Grow::up);

/// Fills `share`, from 0 to 1, of the area.
void draw_bar(Canvas& canvas, Rect area, double share, Role role);

/// A column for each rate, scaled to the highest.
void draw_sparkline(Canvas& canvas, Rect area, const Series& series, Role role);

} // namespace weir::tui
