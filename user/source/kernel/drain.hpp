// Moves what the programs have counted out of their maps and arrays.
#pragma once

#include <cstdint>
#include <vector>

#include <bpf/bpf.h>

#include "user/common/error.hpp"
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

/// Moves the entries of a hash map to the end of `entries`, each as {key, value}.
template <typename Key, typename Value, typename Entry>
void drain_map(int map, std::vector<Entry>& entries) {
    constexpr std::uint32_t batch_size = 1024;
    std::vector<Key> keys(batch_size);
    std::vector<Value> values(batch_size);
    std::uint32_t position = 0;
    for (int status = 0; status != -ENOENT;) { // The last batch comes with ENOENT.
        std::uint32_t count = batch_size;
        status = bpf_map_lookup_and_delete_batch(map, &position, &position, keys.data(),
                                                 values.data(), &count, nullptr);
        if (status != 0 && status != -ENOENT)
            throw SystemError("cannot read a map of the kernel", -status);
        for (std::uint32_t i = 0; i < count; ++i)
            entries.push_back({keys[i], values[i]});
    }
}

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
