#pragma once

#include <span>

#include "tui/table.hpp"

namespace weir::tui {

struct PlacedColumn {
    std::size_t index = 0; ///< In Table::columns.
    int offset = 0, width = 0;
};

/// Shares `width` among the columns, to suit the rows in sight. Where it is short, spare columns
/// go, but never `sorted`; then the widest are squeezed.
std::vector<PlacedColumn> place_columns(const Table& table, std::span<const Row* const> rows,
                                        std::size_t sorted, int width);

} // namespace weir::tui
