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

/// Prose gets what it needs first; pictures, or failing those the text, share the rest.
void share_out(Placed& placed, const Table& table, std::span<const Row* const> rows, int room) {
    const auto of_kind = [&](Column::Kind kind) {
        std::vector<PlacedColumn*> found;
        for (PlacedColumn& column : placed)
            if (table.columns[column.index].kind == kind)
                found.push_back(&column);
        return found;
    };
    for (PlacedColumn* column : of_kind(Column::Kind::prose)) {
        const int more = std::clamp(widest_cell(rows, column->index) - column->width, 0, room);
        column->width += more;
        room -= more;
    }
    for (const auto kind : {Column::Kind::picture, Column::Kind::prose, Column::Kind::name}) {
        const auto takers = of_kind(kind);
        for (; room > 0 && !takers.empty(); --room)
            ++takers[room % takers.size()]->width;
    }
}

} // namespace

std::vector<PlacedColumn> place_columns(const Table& table, std::span<const Row* const> rows,
                                        std::size_t sorted, int width) {
    Placed placed = natural_widths(table, rows);
    drop_spare_columns(placed, table, sorted, width);
    squeeze(placed, width);
    const int gap = total_width(placed, 2) <= width ? 2 : 1;
    share_out(placed, table, rows, std::max(width - total_width(placed, gap), 0));

    int offset = 0;
    for (PlacedColumn& column : placed) {
        column.offset = offset;
        column.width = std::clamp(width - offset, 0, column.width);
        offset += column.width + gap;
    }
    return placed;
}

} // namespace weir::tui
