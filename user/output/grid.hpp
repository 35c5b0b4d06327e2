#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

enum class Emphasis { strong, faint, alarm };

/// `text`, within a terminal's escape sequences if `colour` is set.
std::string emphasised(std::string_view text, Emphasis emphasis, bool colour);

/// Text in aligned columns. Each is as wide as its widest cell, so nothing is ever cut.
class Grid {
public:
    /// A heading that begins with '>' aligns its column to the right.
    explicit Grid(std::vector<std::string> headings);

    void add(std::vector<std::string> cells);
    [[nodiscard]] bool empty() const { return rows_.empty(); }
    [[nodiscard]] std::string text(bool colour) const;

private:
    struct Column {
        std::size_t width = 0;
        bool to_the_right = false;
    };

    void widen_for(const std::vector<std::string>& cells);
    [[nodiscard]] std::string line_of(const std::vector<std::string>& cells) const;

    std::vector<std::string> headings_;
    std::vector<Column> columns_;
    std::vector<std::vector<std::string>> rows_;
};

} // namespace weir
