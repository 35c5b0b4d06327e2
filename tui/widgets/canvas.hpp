#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "tui/widgets/text.hpp"

namespace weir::tui {

/// An area of the screen. Cutting never makes a size negative, so layouts need no special cases.
struct Rect {
    int x = 0, y = 0, width = 0, height = 0;

    [[nodiscard]] int right() const { return x + width; }
    [[nodiscard]] int bottom() const { return y + height; }
    [[nodiscard]] bool empty() const { return width == 0 || height == 0; }
    [[nodiscard]] bool contains(int column, int row) const {
        return column >= x && column < right() && row >= y && row < bottom();
    }
    [[nodiscard]] Rect row(int index) const { return {x, y + index, width, 1}; }
    [[nodiscard]] Rect inset(int columns, int rows) const {
        return {x + columns, y + rows, std::max(0, width - 2 * columns),
                std::max(0, height - 2 * rows)};
    }

    // Each of these removes a strip and returns it.
    Rect cut_top(int rows) {
        rows = std::clamp(rows, 0, height);
        y += rows;
        height -= rows;
        return {x, y - rows, width, rows};
    }
    Rect cut_bottom(int rows) {
        rows = std::clamp(rows, 0, height);
        height -= rows;
        return {x, bottom(), width, rows};
    }
    Rect cut_left(int columns) {
        columns = std::clamp(columns, 0, width);
        x += columns;
        width -= columns;
        return {x - columns, y, columns, height};
    }
    Rect cut_right(int columns) {
        columns = std::clamp(columns, 0, width);
        width -= columns;
        return {right(), y, columns, height};
    }
};

enum class Align { left, right, centre };

/// A screen in memory, and what the mouse does where. Drawing outside it does nothing.
class Canvas {
public:
    using Action = std::function<void(int column)>;

    Canvas() = default;
    Canvas(int width, int height);

    [[nodiscard]] Rect area() const { return {0, 0, width_, height_}; }
    [[nodiscard]] std::span<const Glyph> row(int y) const;
    /// Whether a strip of one row shows nothing but `point`.
    [[nodiscard]] bool holds_only(Rect strip, char32_t point) const;

    void put(int x, int y, Glyph glyph);
    void fill(Rect area, Glyph glyph = {});
    void recolour(Rect area, Role role);

    /// Writes on the first row of `area`, eliding what does not fit. Returns the part it covered.
    Rect write(Rect area, const Glyphs& glyphs, Align align = Align::left);
    Rect print(Rect area, const Text& text, Align align = Align::left);
    /// Wraps `text` over the rows of `area`. Returns how many it took.
    int paragraph(Rect area, const Text& text, Align align = Align::left);

    /// Where areas overlap, the later one wins.
    void on_click(Rect area, Action action);
    void click(int x, int y) const;

private:
    int width_ = 0, height_ = 0;
    Glyphs glyphs_;
    std::vector<std::pair<Rect, Action>> actions_;
};

/// A border with words set into it.
struct Box {
    Text title;
    Text note; ///< At the top right, if there is room.
    Role border = Role::border;
};

/// Blanks the area and draws the box. Returns the inside, less a margin at each side.
Rect draw_box(Canvas& canvas, Rect area, const Box& box);

/// Says, in the middle of `area`, why there is nothing else.
void draw_placeholder(Canvas& canvas, Rect area, const Text& text);

} // namespace weir::tui
