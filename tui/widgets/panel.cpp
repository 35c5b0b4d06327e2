#include "tui/widgets/panel.hpp"

#include "tui/widgets/canvas.hpp"
#include "user/common/text.hpp"

namespace weir::tui {
namespace {

struct PlacedColumn : TableColumn {
    std::size_t index = 0; ///< In Table::columns.
    int offset = 0, width = 0;
};

using Placed = std::vector<PlacedColumn>;

int widest_cell(std::span<const TableRow* const> rows, std::size_t column) {
    int width = 0;
    for (const TableRow* row : rows)
        width = std::max(width, width_of(row->cells[column].text));
    return width;
}

int total_width(const Placed& placed, int gap) {
    int total = -gap;
    for (const PlacedColumn& column : placed)
        total += column.width + gap;
    return total;
}

Placed natural_widths(const Table& table, std::span<const TableRow* const> rows) {
    Placed placed;
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const TableColumn& column = table.columns[index];
        const int title_and_arrow = table.headings ? width_of({{column.title}}) + 1 : 0;
        const int cells = column.kind == TableColumn::Kind::prose ? 0 : widest_cell(rows, index);
        placed.push_back(
            {column, index, 0, std::max({column.least_width, title_and_arrow, cells})});
    }
    return placed;
}

void drop_spare_columns(Placed& placed, int width) {
    while (total_width(placed, 1) > width) {
        const auto most = std::ranges::max_element(placed, {}, &PlacedColumn::spare);
        if (most->spare == 0)
            return;
        const bool is_paired = most->is_paired;
        placed.erase(most);
        std::erase_if(placed, [&](const PlacedColumn& column) {
            return is_paired && column.is_paired && column.spare != 0;
        });
    }
}

void squeeze(Placed& placed, int width) {
    for (int excess = total_width(placed, 1) - width; excess > 0; --excess) {
        PlacedColumn& widest = *std::ranges::max_element(placed, {}, &PlacedColumn::width);
        widest.width = std::max(widest.width - 1, 0);
    }
}

std::vector<PlacedColumn*> of_kind(Placed& placed, TableColumn::Kind kind) {
    std::vector<PlacedColumn*> found;
    for (PlacedColumn& column : placed)
        if (column.kind == kind)
            found.push_back(&column);
    return found;
}

/// Caps the width of names, so that one long IPv6 address does not cost every row its figures.
void limit_names(const std::vector<PlacedColumn*>& names, int width) {
    const int limit = std::max((width + 2) / (static_cast<int>(names.size()) + 1), 26);
    for (PlacedColumn* column : names)
        column->width = std::min(column->width, limit);
}

void widen_to_fit(const std::vector<PlacedColumn*>& columns, std::span<const TableRow* const> rows,
                  int room) {
    auto left = static_cast<int>(columns.size());
    for (PlacedColumn* column : columns) {
        const int lacking = widest_cell(rows, column->index) - column->width;
        const int more = std::max(std::min(lacking, room / left--), 0);
        column->width += more;
        room -= more;
    }
}

/// Gives spare room to the pictures or, if there are none, to the text.
void share_out(Placed& placed, int room) {
    for (const auto kind :
         {TableColumn::Kind::picture, TableColumn::Kind::prose, TableColumn::Kind::name}) {
        auto takers = of_kind(placed, kind);
        for (; room > 0; --room) {
            std::erase_if(takers, [](const PlacedColumn* column) {
                return column->most_width != 0 && column->width >= column->most_width;
            });
            if (takers.empty())
                break;
            ++takers[room % takers.size()]->width;
        }
    }
}

/// Shares `width` among the columns, to suit the rows in sight. Where it is short, spare columns
/// go, but never `sorted`; then the widest are squeezed.
Placed place_columns(const Table& table, std::span<const TableRow* const> rows, std::size_t sorted,
                     int width) {
    Placed placed = natural_widths(table, rows);
    limit_names(of_kind(placed, TableColumn::Kind::name), width);
    placed[sorted].spare = 0;
    drop_spare_columns(placed, width);
    squeeze(placed, width);
    // Twice, so that what one column does not need is not lost to those before it.
    for (int pass = 0; pass < 2; ++pass)
        widen_to_fit(of_kind(placed, TableColumn::Kind::name), rows,
                     width - total_width(placed, 1));
    const int gap = total_width(placed, 2) <= width ? 2 : 1;
    widen_to_fit(of_kind(placed, TableColumn::Kind::prose), rows, width - total_width(placed, gap));
    share_out(placed, width - total_width(placed, gap));

    int offset = 0;
    for (PlacedColumn& column : placed) {
        column.offset = offset;
        column.width = std::clamp(width - offset, 0, column.width);
        offset += column.width + gap;
    }
    return placed;
}

Rect cell_area(Rect line, const PlacedColumn& column) {
    return {line.x + column.offset, line.y, column.width, line.height};
}

Align alignment_of(const TableColumn& column) {
    return column.kind == TableColumn::Kind::name || column.kind == TableColumn::Kind::prose
               ? Align::left
               : Align::right;
}

void draw_heading(Canvas& canvas, Rect area, const PlacedColumn& column, const Listing& listing) {
    Text title{{column.title, Role::faint}};
    if (column.index == listing.sort_column()) {
        const Span arrow{listing.descending() ? "▼" : "▲", Role::key};
        title.front().role = Role::strong;
        title.insert(alignment_of(column) == Align::right ? title.begin() : title.end(), arrow);
    }
    canvas.print(area, title, alignment_of(column));
}

void draw_cell(Canvas& canvas, Rect area, const PlacedColumn& column, const Cell& cell) {
    const Elide where = column.kind == TableColumn::Kind::name ? Elide::middle : Elide::end;
    if (cell.picture)
        cell.picture(canvas, area);
    else
        canvas.write(area, elide(shape(cell.text), area.width, where), alignment_of(column));
}

Text count_note(const Listing& listing) {
    const std::uint64_t shown = listing.rows().size();
    const std::uint64_t all =
        std::max<std::uint64_t>(listing.table().count, listing.table().rows.size());
    if (all == 0)
        return {};
    return {{shown == all ? grouped(all) : grouped(shown) + " of " + grouped(all), Role::faint}};
}

} // namespace

void Panel::draw(Canvas& canvas, Rect area, Style style,
                 const std::function<void(std::optional<int>)>& clicked) {
    const Table& table = listing.table();
    area_ = area;
    body_ = draw_border(canvas, style.focused);
    canvas.on_click(area, [clicked](int) { clicked(std::nullopt); });
    if (listing.rows().empty()) {
        const Text no_match{{"Nothing here matches the search.", Role::faint}};
        draw_placeholder(canvas, body_, table.rows.empty() ? table.if_empty : no_match);
        return;
    }

    if (style.focused && style.detail)
        draw_detail(canvas, body_);
    const Rect headings = body_.cut_top(table.headings && body_.height > 1 ? 1 : 0);
    scroll_to_selection();
    const auto columns = place_columns(table, rows_in_sight(), listing.sort_column(), body_.width);
    for (const PlacedColumn& column : columns) {
        draw_heading(canvas, cell_area(headings, column), column, listing);
        if (column.kind != TableColumn::Kind::picture)
            canvas.on_click(cell_area(headings, column),
                            [this, clicked, index = column.index](int) {
                                listing.sort_by(index);
                                clicked(std::nullopt);
                            });
    }

    int position = first_;
    for (const TableRow* row : rows_in_sight()) {
        const Rect line = body_.row(position - first_);
        for (const PlacedColumn& column : columns)
            draw_cell(canvas, cell_area(line, column), column, row->cells[column.index]);
        if (style.focused && position == listing.position())
            canvas.recolour(line.inset(-1, 0), Role::selected);
        canvas.on_click(line.inset(-1, 0), [clicked, position](int) { clicked(position); });
        ++position;
    }
    draw_scroll_bar(canvas, style.focused);
}

std::span<const TableRow* const> Panel::rows_in_sight() const {
    const std::span<const TableRow* const> rows = listing.rows();
    const auto rest = rows.subspan(std::min<std::size_t>(first_, rows.size()));
    return rest.first(std::min<std::size_t>(body_.height, rest.size()));
}

Rect Panel::draw_border(Canvas& canvas, bool focused) const {
    const Table& table = listing.table();
    const Role quiet = table.alarming ? Role::alarm : Role::border;
    const Rect inside = draw_box(canvas, area_,
                                 {{{table.title, table.alarming ? Role::alarm : Role::strong}},
                                  count_note(listing),
                                  focused ? Role::accent : quiet});
    if (!inside.empty())
        canvas.print(inside.row(inside.height), table.footer, Align::right);
    return inside;
}

/// Takes its rows from the bottom of `inside`.
void Panel::draw_detail(Canvas& canvas, Rect& inside) const {
    constexpr int never_elided = 20;
    const int rows_to_keep = std::min(static_cast<int>(listing.rows().size()) + 1, 5);
    const Text& detail = listing.selected()->detail;
    if (plain(detail) == plain(listing.selected()->cells.front().text) &&
        width_of(detail) <= never_elided)
        return;
    std::vector<Text> paragraphs = listing.selected()->remarks;
    paragraphs.push_back(detail);
    int lines = 0;
    for (const Text& paragraph : paragraphs)
        lines += static_cast<int>(wrap(paragraph, inside.width).size());
    Rect area = inside.cut_bottom(std::min(lines + 1, inside.height - rows_to_keep));
    if (area.height > 1)
        canvas.fill(area.cut_top(1), {U'─', Role::border});
    for (const Text& paragraph : paragraphs)
        area.cut_top(canvas.paragraph(area, paragraph));
}

void Panel::draw_scroll_bar(Canvas& canvas, bool focused) const {
    const int count = static_cast<int>(listing.rows().size());
    if (!focused || body_.empty() || count <= body_.height)
        return;
    const int length = std::max(body_.height * body_.height / count, 1);
    const int offset = (body_.height - length) * first_ / (count - body_.height);
    canvas.fill({area_.right() - 1, body_.y + offset, 1, length}, {U'┃', Role::accent});
}

void Panel::scroll_to_selection() {
    const int last_first = static_cast<int>(listing.rows().size()) - page_rows();
    first_ = std::clamp(first_, listing.position() - page_rows() + 1, listing.position());
    first_ = std::max(std::min(first_, last_first), 0);
}

} // namespace weir::tui
