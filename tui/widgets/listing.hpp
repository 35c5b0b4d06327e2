#pragma once

#include "tui/widgets/table.hpp"

namespace weir::tui {

/// A table as the operator has arranged it: searched, sorted, and with one row selected.
class Listing {
public:
    void load(Table table, const std::string& search);

    [[nodiscard]] const Table& table() const { return table_; }
    [[nodiscard]] const std::vector<const TableRow*>& rows() const { return rows_; }
    [[nodiscard]] int position() const { return position_; }
    [[nodiscard]] const TableRow* selected() const;
    /// Whether the operator has picked a row, rather than left the selection at the top.
    [[nodiscard]] bool chosen() const { return followed_.has_value(); }
    [[nodiscard]] std::size_t sort_column() const {
        return sort_column_.value_or(table_.sort_column);
    }
    [[nodiscard]] bool descending() const;

    /// From now on the selection follows that row, wherever it is ranked.
    void select(int position);
    /// As select(), for a row that may be yet to come.
    void follow(std::string id) { followed_ = std::move(id); }
    /// Leaves the selection at the top, whichever row is there.
    void release();

    /// Sorts by a column, or the other way round if that was the order already.
    void sort_by(std::size_t column);
    void sort_by_next(int direction);

private:
    void arrange();

    Table table_;
    std::vector<const TableRow*> rows_;
    std::optional<std::size_t> sort_column_;
    bool reversed_ = false;
    std::optional<std::string> followed_;
    int position_ = 0;
};

} // namespace weir::tui
