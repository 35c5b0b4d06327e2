#pragma once

#include <cstdint>
#include <vector>

#include <bpf/bpf.h>

#include "user/common/error.hpp"

namespace weir::source {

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

} // namespace weir::source
