#pragma once

#include <cstdint>
#include <vector>

#include "user/model/sample.hpp"
#include "user/source/kernel/table_memory.hpp"

namespace weir::source {

/// The shards of a generation that counted anything.
std::vector<std::uint32_t> active_shards(TableMemory& memory, std::uint32_t generation);

/// Moves all that a generation holds into `sample`, but for the filter-sets, and clears it. No
/// program may be writing it. `sample` already has the overflow map's flows, and an entry in
/// `sources` for each interface.
void drain_generation(TableMemory& memory, std::uint32_t generation,
                      const std::vector<std::uint32_t>& shards, Sample& sample);

/// The part of drain_generation() that empties the queues, the flow tables, the log, the floods and
/// the summaries. It leaves in each table's `mask` the size that the table should start with.
/// `sample` already has its totals.
void drain_flows(TableMemory& memory, std::uint32_t generation,
                 const std::vector<std::uint32_t>& shards, Sample& sample);

/// The floods that the next generation inherits, so that it need not find them again.
struct LastingFloods {
    std::vector<flood_key> keys;
    bool scattered = false;
};

/// Programs may still be writing the generation.
LastingFloods lasting_floods(TableMemory& memory, std::uint32_t generation);

/// Call it on a generation that has been drained and is not yet in use.
void hand_on(const LastingFloods& floods, TableMemory& memory, std::uint32_t generation);

} // namespace weir::source
