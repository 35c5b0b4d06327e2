// Copies records out of the ring before the writer overwrites them; see struct ring_head.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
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

/// What the ring still has of the records from `first` up to `end`, oldest first. They must have
/// been published.
std::vector<BlockPtr> copy_blocks(const RecordRing& ring, std::uint32_t cpu, std::uint64_t first,
                                  std::uint64_t end);

/// The clock of live records.
Duration monotonic_now();

/// Keeps what a flood would overwrite in a ring: the packets around each *onset*, which is a jump
/// in the rate, and the count of records at each moment. Times are on the records' clock. A ring
/// may have only one keeper.
class RingKeeper {
public:
    struct Checkpoint {
        Duration time{};
        std::vector<Tally> tallies; ///< For each CPU.
    };

    explicit RingKeeper(std::shared_ptr<const RecordRing> ring);

    /// Asks the writers to hold `lead_up` before each onset, which is then kept for `retention`.
    void configure(Duration lead_up, Duration retention);

    /// Copies the blocks that the writers hold, and gives them back.
    void take_onsets();
    /// Makes a checkpoint, and forgets what is too old.
    void note_time(Duration now);

    /// The kept blocks with records from number `first` on. They may overlap.
    [[nodiscard]] std::vector<BlockPtr> blocks(std::uint32_t cpu, std::uint64_t first) const;
    /// The last one up to `time`, or else the oldest. Null if there is none.
    [[nodiscard]] const Checkpoint* checkpoint_at(Duration time) const;

private:
    struct Onset {
        std::vector<BlockPtr> blocks;
        std::uint64_t end = 0; ///< The number after its last record.
        Duration time{};       ///< The time of its last record.
        double rate_before = 0;
    };

    void keep(std::uint32_t cpu, std::vector<BlockPtr> blocks);

    std::shared_ptr<const RecordRing> ring_;
    Duration retention_{};
    std::vector<std::vector<Onset>> onsets_; ///< For each CPU, oldest first.
    std::deque<Checkpoint> checkpoints_;
};

} // namespace weir::recorder
