// The packets that a capture wanted, and that the ring overwrote before they were read.
#pragma once

#include <cstdint>
#include <vector>

#include "user/recorder/ring_reader.hpp"

namespace weir::sensor {

/// The wanted packets of one gap.
struct Loss {
    Time from, to;
    double packets = 0;

    /// How many of them came from `start` to `end`, if they came evenly.
    [[nodiscard]] double within(Time start, Time end) const;
};

/// The ring counts all its records, and those with each of the first few marks, so for those
/// selections the loss is exact. Any other is taken to be as common in the gap as on either side.
Loss loss_in(const recorder::Gap& gap, const recorder::PacketSelection& wanted,
             const recorder::RingReader& reader);

/// A sum of losses, for a capture whose start and end are not yet known.
class Losses {
public:
    void add(const Loss& loss) { open_.push_back(loss); }
    /// Bounds the memory, once the start is fixed and the end is known to be no earlier than `end`.
    void settle(Time start, Time end);
    [[nodiscard]] std::uint64_t within(Time start, Time end) const;

private:
    std::vector<Loss> open_;
    double settled_ = 0;
};

} // namespace weir::sensor
