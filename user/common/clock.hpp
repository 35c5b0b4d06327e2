// Time is input, and can be wrong. This is all that weir believes about it:
//
// - A stray is a timestamp that its neighbours contradict. It is given their time.
// - A step is a jump that lasts. Dates follow it, but nothing that measures an age does: rates,
//   triggers and what is kept go by the time that was counted. See Sample::steady_start().
//
// Both are reported.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "user/common/time.hpp"

namespace weir {

struct ClockStep {
    Time from, to;

    [[nodiscard]] Duration size() const { return to - from; }
    /// "forward by 8 d, from TIME to TIME".
    [[nodiscard]] std::string text() const;
};

/// The system's clock, held against the monotonic one. Slewing moves both, and is no step.
class SystemClock {
public:
    SystemClock() : offset_(read_offset()) {}

    /// Catches up with the system's clock. Until then the conversions go by the old time.
    std::optional<ClockStep> follow();

    [[nodiscard]] Time date_of(SteadyTime time) const {
        return Time(time.time_since_epoch() + offset_);
    }
    [[nodiscard]] SteadyTime steady_of(Time time) const {
        return SteadyTime(time.time_since_epoch() - offset_);
    }

private:
    static Duration read_offset();

    Duration offset_;
};

/// The clock of a capture file, which only the other packets can be held against.
class PacketClock {
public:
    /// Capture programs write packets this far out of order.
    static constexpr Duration disorder = std::chrono::seconds(1);
    /// A longer gap is a step.
    static constexpr Duration longest_silence = std::chrono::days(1);

    /// How many of the following packets date() needs to see: the more, the further the jump.
    [[nodiscard]] std::size_t lookahead_for(Time stated) const {
        constexpr std::size_t many = 15;
        const Duration jump = std::chrono::abs(stated - previous_);
        if (believed_ == 0 || jump > longest_silence)
            return many;
        return jump > disorder ? 1 : 0;
    }

    /// The time at which a packet counts. `file_ends` if no packet comes after the lookahead.
    Time date(Time stated, std::span<const Time> lookahead = {}, bool file_ends = false) {
        if (!lookahead.empty() || file_ends)
            if (const std::optional<Time> better = correction(stated, lookahead, file_ends))
                return *better;
        ++believed_;
        return previous_ = stated;
    }

    /// Whether a packet breaks with those before it, the latest of which came at `latest`.
    static bool is_step(Time latest, Time time) {
        return time < latest - disorder || time > latest + longest_silence;
    }

private:
    [[nodiscard]] std::optional<Time> correction(Time stated, std::span<const Time> lookahead,
                                                 bool file_ends) const;

    Time previous_;
    std::uint64_t believed_ = 0;
};

} // namespace weir
