#include "tui/widgets/listing.hpp"

#include <tuple>

#include "tui/widgets/search.hpp"

namespace weir::tui {
void Listing::load(Table table, const std::string& search) {
    table_ = std::move(table);
    rows_.clear();
    const Search wanted(search);
    for (const TableRow& row : table_.rows)
        if (wanted.keeps(row, table_))
            rows_.push_back(&row);
    arrange();
}

const TableRow* Listing::selected() const {
    return rows_.empty() ? nullptr : rows_[position_];
}

std::size_t Listing::sort_column() const {
    return sort_column_.value_or(table_.sort_column);
}

bool Listing::descending() const {
    return (table_.columns[sort_column()].kind == TableColumn::Kind::number) != reversed_;
}

void Listing::select(int position) {
    if (rows_.empty())
        return;
    position_ = std::clamp(position, 0, static_cast<int>(rows_.size()) - 1);
    followed_ = rows_[position_]->id;
}

void Listing::follow(std::string id) {
    followed_ = std::move(id);
}

void Listing::release() {
    followed_.reset();
    position_ = 0;
}

void Listing::sort_by(std::size_t column) {
    reversed_ = column == sort_column() && !reversed_;
    sort_column_ = column;
    arrange();
}

void Listing::sort_by_next(int direction) {
    const std::size_t count = table_.columns.size();
    std::size_t column = sort_column();
    do
        column = (column + count + direction) % count;
    while (table_.columns[column].kind == TableColumn::Kind::picture);
    sort_by(column);
}

void Listing::arrange() {
    const std::size_t column = sort_column();
    const bool down = descending();
    std::sort(rows_.begin(), rows_.end(), [=](const TableRow* a, const TableRow* b) {
        const Cell& first = (down ? b : a)->cells[column];
        const Cell& second = (down ? a : b)->cells[column];
        // Ties keep the report's order.
        return std::tie(a->is_minor, first.value, first.order, a) <
               std::tie(b->is_minor, second.value, second.order, b);
    });
    const auto found = std::find_if(rows_.begin(), rows_.end(),
                                    [&](const TableRow* row) { return row->id == followed_; });
    if (found != rows_.end())
        position_ = static_cast<int>(found - rows_.begin());
    position_ = std::max(std::min(position_, static_cast<int>(rows_.size()) - 1), 0);
}

} // namespace weir::tui
