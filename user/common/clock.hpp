// The system's clock and a capture's timestamps can be wrong. weir reports two kinds of fault:
//
// - An *outlier* is a timestamp that its neighbours contradict. The packet is given their time.
// - A *step* is a jump that lasts. Dates follow it. Rates, triggers and retention measure ages, and
//   so they ignore it; see Sample::steady_start().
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

/// Finds steps by comparing the system's clock with the monotonic one. NTP's slewing moves both.
class SystemClock {
public:
    SystemClock() : offset_(read_offset()) {}

    /// Returns the step since the last call, if any. The conversions below change only here.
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

/// Finds outliers in a capture file, by comparing each timestamp with those around it.
class PacketClock {
public:
    /// Capture programs write packets this far out of order.
    static constexpr Duration disorder = std::chrono::seconds(1);
    /// A longer gap is a step.
    static constexpr Duration longest_silence = std::chrono::days(1);

    /// How many later timestamps date() needs to judge this one. A larger jump needs more.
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

    /// Whether a packet at `time` is a step away from the `latest` of those before it.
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
