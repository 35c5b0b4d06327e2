#include "tui/backend/typed_lines.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "filters/rules.hpp"
#include "tui/backend/backend.hpp"
#include "user/common/error.hpp"
#include "user/common/text.hpp"

namespace weir::tui {
namespace {

bool is_typed_set(const FilterSet& set) {
    return set.name == typed_set;
}

} // namespace

TypedLine read_typed_line(const std::string& text, bool literal) {
    const auto parts = filters::split_label(std::string(trimmed(text)));
    const std::string label(trimmed(parts.first));
    const std::string expression(trimmed(parts.second));
    if (expression.empty())
        throw filters::ExpressionError("the expression is empty");
    if (label.empty())
        throw filters::ExpressionError("the label is empty");
    return {{label, expression, "weir top"}, filters::review(expression, {.literal = literal})};
}

Config with_line(Config config, const FilterLine& line) {
    config = without_line(std::move(config), line.label);
    std::size_t lines = 0;
    for (const FilterSet& set : config.sets)
        lines += set.lines.size();
    if (lines >= max_expressions)
        throw Error(fmt::format("there are {} expressions already, which is the limit", lines));

    const auto set = std::find_if(config.sets.begin(), config.sets.end(), is_typed_set);
    if (set != config.sets.end())
        set->lines.push_back(line);
    else
        config.sets.push_back({.name = std::string(typed_set), .lines = {line}});
    return config;
}

Config without_line(Config config, const std::string& label) {
    for (FilterSet& set : config.sets)
        if (is_typed_set(set))
            std::erase_if(set.lines, [&](const FilterLine& line) { return line.label == label; });
    std::erase_if(config.sets,
                  [](const auto& set) { return is_typed_set(set) && set.lines.empty(); });
    return config;
}

} // namespace weir::tui
