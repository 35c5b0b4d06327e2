#include "tui/columns.hpp"

namespace weir::tui {
namespace {

using Placed = std::vector<PlacedColumn>;

int widest_cell(std::span<const Row* const> rows, std::size_t column) {
    int width = 0;
    for (const Row* row : rows)
        width = std::max(width, width_of(row->cells[column].text));
    return width;
}

int total_width(const Placed& placed, int gap) {
    int total = -gap;
    for (const PlacedColumn& column : placed)
        total += column.width + gap;
    return total;
}

Placed natural_widths(const Table& table, std::span<const Row* const> rows) {
    Placed placed;
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const Column& column = table.columns[index];
        const int title_and_arrow = table.headings ? width_of({{column.title}}) + 1 : 0;
        const int cells = column.kind == Column::Kind::prose ? 0 : widest_cell(rows, index);
        placed.push_back({index, 0, std::max({column.least_width, title_and_arrow, cells})});
    }
    return placed;
}

void drop_spare_columns(Placed& placed, const Table& table, std::size_t sorted, int width) {
    const auto spare = [&](const PlacedColumn& column) {
        return column.index == sorted ? 0 : table.columns[column.index].spare;
    };
    while (total_width(placed, 1) > width) {
        const auto most = std::max_element(placed.begin(), placed.end(),
                                           [&](auto& a, auto& b) { return spare(a) < spare(b); });
        if (spare(*most) == 0)
            return;
        placed.erase(most);
    }
}

void squeeze(Placed& placed, int width) {
    for (int excess = total_width(placed, 1) - width; excess > 0; --excess) {
        auto& widest = *std::max_element(placed.begin(), placed.end(),
                                         [](auto& a, auto& b) { return a.width < b.width; });
        widest.width = std::max(widest.width - 1, 0);
    }
}

std::vector<PlacedColumn*> of_kind(Placed& placed, const Table& table, Column::Kind kind) {
    std::vector<PlacedColumn*> found;
    for (PlacedColumn& column : placed)
        if (table.columns[column.index].kind == kind)
            found.push_back(&column);
    return found;
}

/// One long IPv6 address is to lose its middle before every row loses its figures.
void limit_names(const std::vector<PlacedColumn*>& names, int width) {
    const int limit = std::max((width + 2) / (static_cast<int>(names.size()) + 1), 26);
    for (PlacedColumn* column : names)
        column->width = std::min(column->width, limit);
}

void widen_to_fit(const std::vector<PlacedColumn*>& columns, std::span<const Row* const> rows,
                  int room) {
    auto left = static_cast<int>(columns.size());
    for (PlacedColumn* column : columns) {
        const int lacking = widest_cell(rows, column->index) - column->width;
        const int more = std::max(std::min(lacking, room / left--), 0);
        column->width += more;
        room -= more;
    }
}

/// To the pictures or, failing those, the text.
void share_out(Placed& placed, const Table& table, int room) {
    for (const auto kind : {Column::Kind::picture, Column::Kind::prose, Column::Kind::name}) {
        const auto takers = of_kind(placed, table, kind);
        for (; room > 0 && !takers.empty(); --room)
            ++takers[room % takers.size()]->width;
    }
}

} // namespace

std::vector<PlacedColumn> place_columns(const Table& table, std::span<const Row* const> rows,
                                        std::size_t sorted, int width) {
    Placed placed = natural_widths(table, rows);
    limit_names(of_kind(placed, table, Column::Kind::name), width);
    drop_spare_columns(placed, table, sorted, width);
    squeeze(placed, width);
    // Twice, so that what one column does not need is not lost to those before it.
    for (int pass = 0; pass < 2; ++pass)
        widen_to_fit(of_kind(placed, table, Column::Kind::name), rows,
                     width - total_width(placed, 1));
    const int gap = total_width(placed, 2) <= width ? 2 : 1;
    widen_to_fit(of_kind(placed, table, Column::Kind::prose), rows,
                 width - total_width(placed, gap));
    share_out(placed, table, width - total_width(placed, gap));

    int offset = 0;
    for (PlacedColumn& column : placed) {
        column.offset = offset;
        column.width = std::clamp(width - offset, 0, column.width);
        offset += column.width + gap;
    }
    return placed;
}

} // namespace weir::tui
