// The part of Store that makes and removes the sums of hours and days.
//
// A day and its hours are summed whenever an hour is over, and before a period is removed that they
// lack. A sum that is made twice comes out the same, so a kill between any two writes does no harm.
#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/history/span.hpp"
#include "user/history/store.hpp"

namespace weir::history {

/// Sums the day of the oldest period that is not summed yet, and returns whether it did. Periods in
/// the hour of `latest` can wait, since that hour is not over.
bool Store::sum_up_before(const Period& latest) {
    const Time hour = latest.step_of(hour_length);
    std::optional<Period> due;
    // The query rules out all but the periods at the hour's two ends.
    for (Statement rows = database_.query("SELECT start, length FROM periods WHERE summed = 0 AND "
                                          "(+start < ? OR +start >= ?) ORDER BY start",
                                          hour, hour + hour_length - period_slack);
         !due && rows.next();)
        if (period_in(rows).step_of(hour_length) != hour)
            due = period_in(rows);
    if (due)
        sum_up(*due);
    return due && can_sum_;
}

/// Brings the sums of the period's day and of that day's hours up to date.
void Store::sum_up(const Period& period) {
    if (!can_sum_)
        return;
    const Reader history(Database::open_to_read(database_.path(), history_schema), warn_);
    const Time midnight = period.step_of(day_length);
    const TimeRange range{midnight - period_slack, midnight + day_length + period_slack};
    std::vector<Period> day = history.periods(range, true);
    std::erase_if(day, [&](const Period& each) { return each.step_of(day_length) != midnight; });

    const auto store = [&](std::span<const Period> periods, Duration length) {
        if (std::optional<PackedSum> sum = sum_to_store(history, periods, length))
            write_sum(database_, std::move(*sum));
    };
    try {
        for (const std::span<const Period> hour : runs_of(day, hour_length))
            if (!std::ranges::all_of(hour, &Period::is_summed))
                store(hour, hour_length);
        std::vector<Time> added{period.start};
        for (Period& each : day)
            if (!std::exchange(each.is_summed, true))
                added.push_back(each.start);
        store(day, day_length);
        database_.transaction([&] {
            Statement mark = database_.query("UPDATE periods SET summed = 1 WHERE start = ?");
            for (const Time start : added)
                mark.with(start).run();
        });
    } catch (const DiskFullError&) {
        can_sum_ = false; // Old periods must go all the same, to make room for new ones.
    }
}

/// Removes the sum that was stored first, if those of its length take more than `bytes`.
bool Store::remove_sum_over(Duration length, std::uint64_t bytes) {
    if (database_.integer("SELECT total(max(bytes, 1)) <= ? FROM sums WHERE length = ?", bytes,
                          length) != 0)
        return false;
    remove_sum(length,
               database_.integer("SELECT start FROM sums WHERE length = ? ORDER BY serial LIMIT 1",
                                 length));
    return true;
}

/// A day takes its hours with it, and the events and incidents of its expired periods.
void Store::remove_sum(Duration length, std::int64_t start) {
    const std::int64_t from = start - stored_length(period_slack),
                       until = from + stored_length(length);
    database_.transaction([&] {
        database_.run("DELETE FROM sums WHERE length IN (?, ?) AND start >= ? AND start < ?",
                      length, hour_length, from, until);
        if (length != day_length)
            return;
        for (const auto& [table, period] : {std::pair("events", "start"), {"incidents", "period"}})
            database_.run(fmt::format("DELETE FROM {0} WHERE {1} >= ? AND {1} < ? AND "
                                      "{1} NOT IN (SELECT start FROM periods)",
                                      table, period),
                          from, until);
    });
}

} // namespace weir::history
