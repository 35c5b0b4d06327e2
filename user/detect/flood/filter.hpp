// Works out the filter that stops a flood and spares most else.
#pragma once

#include <span>

#include "user/model/findings.hpp"
#include "user/model/list.hpp"

namespace weir::detect {

/// With a rule for each of `vectors`, which are of Trace::vector_id(). Without `knows_lengths`,
/// the sizes of frames say nothing of the packets in them.
Filter filter_for(const Attack& attack, std::span<const std::uint32_t> vectors, bool knows_lengths);

} // namespace weir::detect
