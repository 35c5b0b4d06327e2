// The sums of hours and days, and summaries.db, which holds them. It outlasts the history.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "user/common/time.hpp"
#include "user/history/database.hpp"
#include "user/history/digest.hpp"

namespace weir::history {

/// The numbers are stored. Any other is the SumTopic of some lists.
enum class Topic { total = 0, line = 1, suspect = 5, worm = 6, hosts_by_packets = 9 };

inline Topic topic_of(const List& list) {
    return static_cast<Topic>(list.sums.value_or(SumTopic{}).number);
}

struct Sum {
    Counter traffic{};
    std::uint64_t periods = 0;
    std::int64_t first = 0, last = 0;   ///< The starts of periods, in Unix seconds.
    std::string note;                   ///< From the last of them.
    std::optional<std::uint64_t> error; ///< As in Row, if that is known.
};

using Sums = std::map<std::pair<Topic, std::string>, Sum>;

/// Ourmon's: "[139,20][445,80]", each port with its percentage of the sampled packets.
std::string port_signature(Signature ports);

/// An hour or a day of UTC, in Unix seconds.
struct Interval {
    std::int64_t length = 0;
    std::int64_t start = 0;

    [[nodiscard]] bool is_day() const { return length == day_seconds; }
    [[nodiscard]] std::int64_t end() const { return start + length; }
    [[nodiscard]] TimeRange range() const {
        return {Time(std::chrono::seconds(start)), Time(std::chrono::seconds(end()))};
    }
    auto operator<=>(const Interval&) const = default;
};

/// The hour or day that a period counts for.
inline Interval interval_of(const Period& period, std::int64_t length) {
    return {length, unix_seconds(period.step_of(std::chrono::seconds(length)))};
}

inline constexpr std::int64_t hours_kept = 8 * day_seconds, days_kept = 400 * day_seconds;

struct IntervalOverview {
    Counter traffic{};
    std::uint64_t suspects = 0, worm_hosts = 0;
};

struct NamedSum {
    std::string name;
    Sum sum;
};

class SumStore {
public:
    /// Sets a damaged file aside. Throws Error, and so does any write that would take the room
    /// that is kept for the sensor.
    explicit SumStore(const std::string& path);

    [[nodiscard]] Database& database() { return database_; }

    /// A named time that outlasts the run; Time::min() at first.
    [[nodiscard]] Time mark(std::string_view name) const;
    void set_mark(std::string_view name, Time time);

    /// Adds its totals, lines, suspects and worm hosts.
    void add_sums(const Report& report);
    /// The time of the periods that have been added.
    [[nodiscard]] Duration measured(Interval slot) const;
    /// With `is_whole`, the digest is of all those periods and replaces the lists. Else it is of
    /// the new ones.
    void add_lists(Interval slot, const Digest& digest, bool is_whole);

    /// Saves what was added together with the marks of these names, so that nothing is summed
    /// twice: the period that was stored last, and the one at which the pages end.
    void commit(Time read, Time shown);

    /// Those that the pages show, which is none that begins after `present`.
    [[nodiscard]] std::map<Interval, IntervalOverview> slots(Time present) const;
    /// Largest first.
    [[nodiscard]] std::vector<NamedSum> sums(Interval slot, Topic topic, std::size_t limit) const;
    /// How many rows there were before the lighter ones were dropped, as far as that is known.
    [[nodiscard]] std::uint64_t count(Interval slot, Topic topic) const;
    /// The worm hosts or suspects of all days from `since` on, largest first.
    [[nodiscard]] std::vector<NamedSum> sums_since(std::int64_t since, Topic topic,
                                                   std::size_t limit) const;

private:
    void leave_reserve();
    [[nodiscard]] std::uint64_t stored_total(Interval slot, std::string_view name) const;
    void save_sums(Interval slot, const Sums& sums);
    void trim_slots(std::int64_t now);
    void forget_old(std::int64_t now);
    std::int64_t forget_slots(std::int64_t length, std::int64_t kept, std::int64_t now);

    Database database_;
    std::map<Interval, Sums> sums_;
    std::set<Interval> replaced_; ///< Those whose stored lists are out of date.
};

} // namespace weir::history
