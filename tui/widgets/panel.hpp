#pragma once

#include <span>

#include "tui/widgets/listing.hpp"
#include "tui/widgets/table.hpp"

namespace weir::tui {

/// A listing in a box: headings, the rows in sight, and the selected row in full.
class Panel {
public:
    struct Style {
        bool focused = false;
        bool detail = true;
    };

    Listing listing;

    /// `clicked` gets the position of a row, or nothing for any other part of the panel.
    void draw(Canvas& canvas, Rect area, Style style,
              const std::function<void(std::optional<int>)>& clicked);

    [[nodiscard]] Rect area() const { return area_; }
    [[nodiscard]] int page_rows() const { return std::max(body_.height, 1); }
    [[nodiscard]] std::span<const TableRow* const> rows_in_sight() const;

private:
    Rect draw_border(Canvas& canvas, bool focused) const;
    void draw_detail(Canvas& canvas, Rect& inside) const;
    void draw_scroll_bar(Canvas& canvas, bool focused) const;
    void scroll_to_selection();

    Rect area_, body_;
    int first_ = 0;
};

} // namespace weir::tui
