#pragma once

#include <span>

#include "tui/widgets/listing.hpp"
#include "tui/widgets/table.hpp"

namespace weir::tui {

struct PlacedColumn {
    std::size_t index = 0; ///< In Table::columns.
    int offset = 0, width = 0;
};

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
    void draw_heading(Canvas& canvas, Rect area, std::size_t index) const;
    void draw_row(Canvas& canvas, Rect line, const TableRow& row,
                  std::span<const PlacedColumn> columns) const;
    void draw_scroll_bar(Canvas& canvas, bool focused) const;
    void scroll_to_selection();

    Rect area_, body_;
    int first_ = 0;
};

} // namespace weir::tui
