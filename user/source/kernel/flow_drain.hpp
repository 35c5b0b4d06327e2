#pragma once

#include <cstdint>
#include <vector>

#include "user/model/sample.hpp"
#include "user/source/kernel/table_memory.hpp"

namespace weir::source {

/// The part of drain_generation() that empties the queues, the flow tables, the log, the floods and
/// the summaries. It leaves in each table's `mask` the size that the table should start with.
/// `sample` already has its totals.
void drain_flows(TableMemory& memory, std::uint32_t generation,
                 const std::vector<std::uint32_t>& shards, Sample& sample);

} // namespace weir::source
