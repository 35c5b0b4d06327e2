// Works out the filter that stops as much of a flood as it can without harm.
#pragma once

#include <span>

#include "user/model/findings.hpp"
#include "user/model/list.hpp"

namespace weir::detect {

/// Each of `vectors`, which are of Trace::vector_id(), gets a harmless rule or else advice. Those
/// in `ruled_out` always get advice. Without `knows_lengths`, the sizes of frames say nothing of
/// the packets in them.
Filter filter_for(const Attack& attack, std::span<const std::uint32_t> vectors, bool knows_lengths,
                  std::span<const Unfiltered> ruled_out = {});

} // namespace weir::detect
