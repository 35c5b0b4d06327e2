#include "user/output/grid.hpp"

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>

#include <fmt/core.h>

#include "user/common/text.hpp"

namespace weir {
namespace {

/// The cells of a terminal that valid UTF-8 fills, whatever the locale of this process.
std::size_t cells_filled(const std::string& text) {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }))
        return text.size();

    const locale_t before = uselocale(utf8);
    std::wstring wide(text.size(), 0);
    std::mbstate_t state{};
    const char* source = text.c_str();
    std::mbsrtowcs(wide.data(), &source, wide.size(), &state);
    const int width = wcswidth(wide.data(), wide.size());
    uselocale(before);
    return width < 0 ? text.size() : width;
}

} // namespace

std::string emphasised(std::string_view text, Emphasis emphasis, bool colour) {
    constexpr std::array codes{"1", "2", "1;31"};
    if (!colour)
        return std::string(text);
    return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(emphasis)), text);
}

Grid::Grid(std::vector<std::string> headings) : headings_(std::move(headings)) {
    for (std::string& heading : headings_) {
        columns_.push_back({.to_the_right = heading.starts_with('>')});
        if (columns_.back().to_the_right)
            heading.erase(0, 1);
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

void Grid::widen_for(const std::vector<std::string>& cells) {
    for (std::size_t i = 0; i < columns_.size(); ++i)
        columns_[i].width = std::max(columns_[i].width, cells_filled(cells[i]));
}

std::string Grid::line_of(const std::vector<std::string>& cells) const {
    std::string line;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
        const std::string padding(columns_[i].width - cells_filled(cells[i]), ' ');
        line += "  " + (columns_[i].to_the_right ? padding + cells[i] : cells[i] + padding);
    }
    return line.erase(line.find_last_not_of(' ') + 1);
}

std::string Grid::text(bool colour) const {
    std::string text = emphasised(line_of(headings_), Emphasis::faint, colour) + '\n';
    for (const std::vector<std::string>& cells : rows_)
        text += line_of(cells) + '\n';
    return text;
}

} // namespace weir
