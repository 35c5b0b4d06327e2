// Works out the filter that stops as much of a flood as it can without harm.
#pragma once

#include <span>

#include "user/detect/flood/rule.hpp"
#include "user/model/findings.hpp"
#include "user/model/list.hpp"

namespace weir::detect {

/// A filter, and the rules that its text was written from.
struct Mitigation {
    FloodFilter filter;
    std::vector<Rule> rules;
};

/// The values of WeightedFlow::vector_id() that matter in the flood, the largest first.
std::vector<std::uint32_t> main_vectors(const Attack& attack);

/// Each of the flood's main vectors gets a harmless rule, or else advice. Those in `ruled_out`
/// always get advice, since the traffic that once showed a rule's harm may be missing from
/// `attack`.
Mitigation mitigation_for(const Attack& attack, const Config& config,
                          std::span<const Unfiltered> ruled_out = {});

/// Whether rules that were offered earlier do harm, by what is known of the target now.
bool have_proved_harmful(std::span<const Rule> rules, const Attack& attack);

} // namespace weir::detect
