#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weir::output {

enum class Emphasis { strong, faint, alarm };

/// `text`, within a terminal's escape sequences if `colour` is set.
std::string emphasised(std::string_view text, Emphasis emphasis, bool colour);
/// Breaks `text` between words into lines of `width`, and indents all but the first.
std::string wrapped(const std::string& text, std::size_t width, std::size_t indent);

/// Text in aligned columns. Each is as wide as its widest cell, so nothing is ever cut.
class Grid {
public:
    /// A heading that begins with '>' aligns its column to the right. One that ends in '?' marks a
    /// spare column, which can be worked out from the others. One that ends in '+' may move to a
    /// line under its row.
    explicit Grid(const std::vector<std::string>& headings);

    void add(std::vector<std::string> cells);
    /// A line under the latest row. It is never wrapped, so that it can be copied.
    void add_note(std::string_view text);
    [[nodiscard]] bool empty() const { return rows_.empty(); }

    /// Keeps to `width` if it can, by leaving out spare columns, moving others, or wrapping the
    /// words of the last. A width of 0 is no limit.
    [[nodiscard]] std::string text(bool colour, std::size_t width) const;

private:
    struct Column {
        std::size_t index = 0;
        std::size_t width = 0;
        bool to_the_right = false;
        bool spare = false;
        bool may_move = false;
    };
    using Columns = std::vector<Column>;

    static std::size_t width_of(const Columns& columns);
    static std::string line_of(const std::vector<std::string>& cells, const Columns& columns);
    [[nodiscard]] std::string moved_line_of(const std::vector<std::string>& cells,
                                            const Columns& kept) const;
    void widen_for(const std::vector<std::string>& cells);
    [[nodiscard]] Columns columns_within(std::size_t width) const;

    std::vector<std::string> headings_;
    Columns columns_;
    std::vector<std::vector<std::string>> rows_;
    std::map<std::size_t, std::string> notes_; ///< By row.
};

} // namespace weir::output
