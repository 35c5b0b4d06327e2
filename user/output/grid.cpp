#include "user/output/grid.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "user/common/text.hpp"

namespace weir::output {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t least_wrapped_width = 20;

} // namespace

std::string wrapped(const std::string& text, std::size_t width, std::size_t indent) {
    std::istringstream words(text);
    std::string lines, line;
    for (std::string word; words >> word;) {
        if (!line.empty() && display_width(line) + 1 + display_width(word) > width)
            lines += std::exchange(line, "") + '\n' + std::string(indent, ' ');
        line += (line.empty() ? "" : " ") + word;
    }
    return lines + line;
}

std::string emphasised(std::string_view text, Emphasis emphasis, bool colour) {
    constexpr std::array codes{"1", "2", "1;31"};
    if (!colour)
        return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(emphasis)), text);
}

Grid::Grid(const std::vector<std::string>& headings) {
    for (std::string_view heading : headings) {
        const Column column{.index = columns_.size(),
                            .to_the_right = heading.starts_with('>'),
                            .spare = heading.ends_with('?'),
                            .may_move = heading.ends_with('+')};
        heading.remove_prefix(column.to_the_right ? 1 : 0);
        heading.remove_suffix(column.spare || column.may_move ? 1 : 0);
        columns_.push_back(column);
        headings_.emplace_back(heading);
    }
    widen_for(headings_);
}

void Grid::add(std::vector<std::string> cells) {
    cells.resize(columns_.size());
    for (std::string& cell : cells)
        cell = printable(cell);
    widen_for(cells);
    rows_.push_back(std::move(cells));
}

void Grid::add_note(std::string_view text) {
    notes_[rows_.size() - 1] += fmt::format("      {}\n", printable(text));
}

void Grid::widen_for(const std::vector<std::string>& cells) {
    for (std::size_t i = 0; i < columns_.size(); ++i)
        columns_[i].width = std::max(columns_[i].width, display_width(cells[i]));
}

std::size_t Grid::width_of(const Columns& columns) {
    std::size_t width = 0;
    for (const Column& column : columns)
        width += column_gap + column.width;
    return width;
}

Grid::Columns Grid::columns_within(std::size_t width) const {
    Columns kept = columns_;
    // The same figure for two directions goes or stays as one, as UP PKTS does with DOWN PKTS.
    const auto figure = [&](const Column& column) {
        const std::string& heading = headings_[column.index];
        return heading.substr(heading.rfind(' ') + 1);
    };
    for (auto last = columns_.rbegin(); last != columns_.rend() && width_of(kept) > width; ++last)
        std::erase_if(kept, [&](const Column& column) {
            return last->spare && column.spare && figure(column) == figure(*last);
        });
    if (width_of(kept) > width)
        std::erase_if(kept, std::mem_fn(&Column::may_move));
    if (width_of(kept) <= width)
        return kept;

    const std::size_t before_last = width_of(kept) - kept.back().width;
    if (kept.back().to_the_right || before_last + least_wrapped_width > width)
        return columns_; // The lines will be too long whatever is left out.
    kept.back().width = width - before_last;
    return kept;
}

std::string Grid::line_of(const std::vector<std::string>& cells, const Columns& columns) {
    std::string line;
    for (const Column& column : columns) {
        const std::string& cell = cells[column.index];
        line.append(column_gap, ' ');
        if (const std::size_t filled = display_width(cell); filled > column.width)
            line += wrapped(cell, column.width, width_of(columns) - column.width);
        else if (column.to_the_right)
            line.append(column.width - filled, ' ').append(cell);
        else
            line.append(cell).append(column.width - filled, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1);
}

std::string Grid::moved_line_of(const std::vector<std::string>& cells, const Columns& kept) const {
    std::string line;
    for (const Column& column : columns_)
        if (column.may_move && !cells[column.index].empty() &&
            std::ranges::count(kept, column.index, &Column::index) == 0)
            line += "  " + cells[column.index];
    return line.empty() ? "" : "    " + line + '\n';
}

std::string Grid::text(bool colour, std::size_t width) const {
    const Columns columns = width == 0 ? columns_ : columns_within(width);
    std::string text = emphasised(line_of(headings_, columns), Emphasis::faint, colour) + '\n';
    for (std::size_t row = 0; row < rows_.size(); ++row)
        text += line_of(rows_[row], columns) + '\n' + moved_line_of(rows_[row], columns) +
                (notes_.contains(row) ? notes_.at(row) : "");
    return text;
}

} // namespace weir::output
