// Rates as pictures: plots, bars and sparklines.
#pragma once

#include <array>

#include "tui/views/scene.hpp"
#include "tui/widgets/canvas.hpp"

namespace weir::tui {

/// Series drawn in Braille dots, two across and four down in each cell, newest at the right.
class Plot {
public:
    static constexpr int dots_across = 2, dots_down = 4;

    enum class Grow { up, down };
    using Shades = std::array<Role, 3>; ///< From the base line outwards.

    /// `area` is a blank part of the canvas. `top` is the rate that reaches its far edge.
    Plot(Canvas& canvas, Rect area, int dots_per_step, double top, Grow grow = Grow::up)
        : canvas_(canvas), area_(area), dots_per_step_(dots_per_step), top_(top), grow_(grow) {}

    void fill(const Series& series, const Shades& shades);
    /// A cell has one colour: that of the last line to cross it.
    void line(const Series& series, Role role);

private:
    [[nodiscard]] std::optional<double> level(const Series& series, int x) const;
    void set(int x, int height, Role role);

    Canvas& canvas_;
    Rect area_;
    int dots_per_step_;
    double top_;
    Grow grow_;
};

/// Fills `share`, from 0 to 1, of the area.
void draw_bar(Canvas& canvas, Rect area, double share, Role role);

/// A column for each rate, scaled to the highest.
void draw_sparkline(Canvas& canvas, Rect area, const Series& series, Role role);

} // namespace weir::tui
