// User space's side of bpf/trace.h.
#pragma once

#include <memory>

#include "user/model/trace.hpp"
#include "user/source/kernel/table_memory.hpp"

namespace weir::source {

/// Copies a generation's trace. No program may be writing it.
std::shared_ptr<const Trace> drain_trace(TableMemory& memory, std::uint32_t generation);

/// Gives the generation `next`, which is not in use, an empty trace. Its masks are those of
/// `current`, shrunk as far as the budgets allow. The two may be the same generation.
void begin_trace(TableMemory& memory, std::uint32_t current, std::uint32_t next);

} // namespace weir::source
