#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "bpf/ring.h"
#include "user/common/time.hpp"

namespace weir {

/// The recorder's memory, which any thread may read while it is written; see struct ring_head.
struct RecordRing {
    std::shared_ptr<const void> owner; ///< Keeps the memory mapped.
    ring_head* heads = nullptr;        ///< One for each CPU.
    const std::byte* memory = nullptr;
    std::uint32_t cpus = 0;
    std::uint32_t slots = 0; ///< For each CPU; a power of two.
    std::uint32_t slot_size = 0;
    bool replayed = false; ///< Times are the packets' own, not CLOCK_MONOTONIC.

    [[nodiscard]] const std::byte* slot(std::uint32_t cpu, std::uint64_t index) const {
        return memory + (std::size_t{cpu} * slots + index) * slot_size;
    }
};

} // namespace weir
