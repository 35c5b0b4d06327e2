// Copies records out of the ring before the writer overwrites them; see struct ring_head.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "user/common/time.hpp"
#include "user/model/record_ring.hpp"

namespace weir::recorder {

/// A count of records, in all and by their first COUNTED_MARKS marks.
struct Tally {
    std::uint64_t records = 0;
    std::array<std::uint64_t, MARK_CLASSES> marked{};

    void add(std::uint64_t marks);
    /// For a mark below COUNTED_MARKS.
    [[nodiscard]] std::uint64_t with_mark(unsigned mark) const;
    /// Stops at zero.
    [[nodiscard]] Tally since(const Tally& earlier) const;
};

/// Consecutive records of one CPU: a block of its ring, or a part of one.
struct Block {
    std::uint64_t first = 0, end = 0; ///< Record numbers.
    Tally opening;                    ///< The count of all records before the ring's block.
    std::uint32_t slot_size = 0;
    std::vector<std::byte> slots;

    [[nodiscard]] record header(std::uint64_t number) const;
    [[nodiscard]] const std::uint8_t* bytes(std::uint64_t number) const;
};

using BlockPtr = std::shared_ptr<const Block>;

/// The number of the record that the CPU will write next.
std::uint64_t published(const RecordRing& ring, std::uint32_t cpu);

/// All that the CPU has written so far.
Tally tally_of(const RecordRing& ring, std::uint32_t cpu);

/// What the ring still has of the records from `first` up to `end`, oldest first. They must have
/// been published.
std::vector<BlockPtr> copy_blocks(const RecordRing& ring, std::uint32_t cpu, std::uint64_t first,
                                  std::uint64_t end);

/// The clock of live records.
Duration monotonic_now();

} // namespace weir::recorder
