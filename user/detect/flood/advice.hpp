// What to tell an operator about a vector that has no harmless rule.
#pragma once

#include <cstdint>
#include <string>

namespace weir::detect {

/// For a WeightedFlow::vector_id(). It says what a rule would break, and what helps instead.
std::string advice_for(std::uint32_t vector_id);

} // namespace weir::detect
