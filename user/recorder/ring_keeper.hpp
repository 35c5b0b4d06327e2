#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "user/recorder/block.hpp"

namespace weir::recorder {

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
