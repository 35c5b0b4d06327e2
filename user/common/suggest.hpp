#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir {

/// The one of `known` that `word` most resembles; empty if `known` is.
std::string nearest_word(std::string_view word, const std::vector<std::string>& known);

/// "a, b or c".
std::string alternatives(const std::vector<std::string>& words);

} // namespace weir
