#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "user/model/report.hpp"

namespace weir::history {

/// From `since`, up to but not including `until`.
struct TimeRange {
    Time since = Time::min();
    Time until = Time::max();

    bool operator==(const TimeRange&) const = default;
};

/// The most time that the history adds up as it stores.
inline constexpr Duration slot_length = std::chrono::minutes(5);

/// A live period begins and ends a moment before or after its second does.
inline constexpr Duration period_slack = std::chrono::milliseconds(500);

struct Period {
    Time start;
    Duration length{};

    [[nodiscard]] Time end() const { return start + length; }
    [[nodiscard]] Duration slack() const { return std::min(length / 2, period_slack); }
    /// The start of the five minutes, hour or other `step` that it counts for.
    [[nodiscard]] Time step_of(Duration step) const { return align_down(start + slack(), step); }
    /// Whether more than its slack is in `range`.
    [[nodiscard]] bool is_in(TimeRange range) const {
        return start + slack() < range.until &&
               (end() - slack() > range.since || start + slack() >= range.since);
    }
};

/// How many of `periods`, which are in order, start before that one.
inline std::size_t place_of(const Period& period, std::span<const Period> periods) {
    return std::ranges::lower_bound(periods, period.start, {}, &Period::start) - periods.begin();
}

/// Cuts periods that are in order into runs, one for each hour or other `step` that has any.
/// Without a step, all are one run.
std::vector<std::span<const Period>> runs_of(std::span<const Period> periods,
                                             std::optional<Duration> step);

/// The times between periods, but for the moment that a restart takes.
std::vector<Gap> gaps_between(std::span<const Period> periods);

} // namespace weir::history
