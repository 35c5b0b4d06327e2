// The lines that the operator types into the set `cli`.
#pragma once

#include <string>
#include <vector>

#include "user/model/config.hpp"

namespace weir::tui {

struct TypedLine {
    FilterLine line;
    std::vector<std::string> warnings;
};

/// From "EXPR", which is its own label, or "LABEL=EXPR". Throws filters::ExpressionError.
TypedLine read_typed_line(const std::string& text, bool literal);

/// Takes the place of any line with its label. Throws Error if there is no room.
Config with_line(Config config, const FilterLine& line);
Config without_line(Config config, const std::string& label);

} // namespace weir::tui
