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

/// Each of `vectors`, which are values of WeightedFlow::vector_id(), gets a harmless rule or else
/// advice. Those in `ruled_out` always get advice. `knows_lengths` is false if a frame's size does
/// not tell the length of the IP packet in it.
Mitigation mitigation_for(const Attack& attack, std::span<const std::uint32_t> vectors,
                          bool knows_lengths, std::span<const Unfiltered> ruled_out = {});

/// Whether rules that were offered earlier do harm, by what is known of the target now.
bool have_proved_harmful(std::span<const Rule> rules, const Attack& attack);

} // namespace weir::detect
