// Markup is a type of its own, so that text cannot become markup by being forgotten.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <fmt/format.h>

namespace weir::web {

struct Html {
    std::string markup;

    Html& operator+=(const Html& more) {
        markup += more.markup;
        return *this;
    }
};

std::string html_escaped(std::string_view text);

template <typename Value>
decltype(auto) html_argument(const Value& value) {
    if constexpr (std::is_same_v<Value, Html>)
        return (value.markup);
    else if constexpr (std::is_arithmetic_v<Value>)
        return (value);
    else
        return html_escaped(value);
}

/// As fmt::format, escaping each value that is not itself Html.
template <typename... Values>
Html html(const char* pattern, const Values&... values) {
    return {fmt::format(fmt::runtime(pattern), html_argument(values)...)};
}

/// A titled box. `link`, if any, is where the title leads.
Html card(std::string_view title, const Html& body, std::string_view link = {});
/// A heading over cards side by side; nothing if there are none.
Html card_section(std::string_view title, const Html& cards);
Html remark(std::string_view text);
/// Says that a list is cut short; nothing if it is not.
Html cut_note(std::size_t shown, std::uint64_t count, std::string_view doubt = {});
/// A figure under its name. `link`, if any, is where it leads.
Html tile(std::string_view name, std::string_view value, std::string_view link = {},
          std::string_view alarm = {});

std::string byte_size(std::uint64_t bytes);

/// On a narrow screen each row becomes a block of labelled values.
class HtmlTable {
public:
    /// A heading that begins with '>' aligns its column to the right.
    explicit HtmlTable(std::vector<std::string_view> headings, std::string_view style = "figures")
        : headings_(std::move(headings)), style_(style) {}

    template <typename... Cells>
    void add(const Cells&... cells) {
        add_row({html("{}", cells)...});
    }

    [[nodiscard]] Html finish(std::string_view if_empty) const;

private:
    void add_row(const std::vector<Html>& cells);

    std::vector<std::string_view> headings_;
    std::string_view style_;
    Html rows_;
};

struct Bar {
    Html label;
    double size = 0;
    std::string value;
};

Html histogram(const std::vector<Bar>& bars);

} // namespace weir::web
