// The part of Reader that finds the digests for some periods: those of days, then those of hours,
// then those of five minutes, and at last the periods' own reports.
#include <fmt/format.h>

#include "user/history/reader.hpp"

namespace weir::history {
namespace {

/// Whether to take a sum of those periods, rather than the shorter digests that also have them.
bool is_better(std::span<const Period> periods, Duration length, Duration grain) {
    return std::ranges::count(periods, length, &Period::kept_by) > 0 ||
           (length <= grain && std::ranges::all_of(periods, &Period::is_summed));
}

} // namespace

/// Visits the hours or days that begin in `range`, oldest first.
void Reader::each_sum_heading(Duration length, TimeRange range,
                              const std::function<void(SumHeading)>& visit) const {
    const auto read_all = [&] {
        for (Statement rows = database_.query("SELECT start FROM sums WHERE length = ? AND start "
                                              ">= ? AND start < ? ORDER BY start",
                                              length, range.since, range.until);
             rows.next();)
            read("sum", rows.integer(0), [&] {
                if (auto heading = sum_heading(database_, length, rows.time(0)))
                    visit(std::move(*heading));
            });
    };
    if (database_.version() >= 5 && !survives(read_all))
        warn(path() + " is damaged: its list of sums cannot be read");
}

std::vector<Period> Reader::summed_periods(TimeRange range) const {
    std::vector<Period> periods;
    for (const Duration length : {hour_length, day_length}) {
        std::vector<Period> more;
        each_sum_heading(
            length, {std::max(range.since, Time::min() + length) - length, range.until},
            [&](const SumHeading& sum) {
                std::ranges::copy_if(sum.periods, std::back_inserter(more),
                                     [&](auto& period) { return period.is_in(range); });
            });
        periods = united(periods, more);
    }
    return periods;
}

std::vector<Period> Reader::periods(TimeRange range, bool with_drops) const {
    std::vector<Period> own = united(stored_periods(range, with_drops), summed_periods(range));
    if (!older_)
        return own;
    // The older sums have only time that the history lacked. A file may have brought it back since.
    std::vector<Period> older = older_->summed_periods(range);
    std::erase_if(older, [&](const Period& period) {
        const std::size_t next = place_of({period.end() - period_slack}, own);
        return next > 0 && own[next - 1].is_in({period.start, period.end()});
    });
    return united(own, older);
}

Time Reader::beginning() const {
    Time first = std::min(span().value_or(TimeRange{Time::max()}).since,
                          older_ ? older_->beginning() : Time::max());
    for (const Duration length : {day_length, hour_length})
        each_sum_heading(length, {.until = first}, [&](const SumHeading& sum) {
            first = std::min(first, sum.periods.front().start);
        });
    return first;
}

std::map<Time, std::optional<Overview>> Reader::overviews(Duration length, TimeRange range) const {
    std::map<Time, std::optional<Overview>> all;
    if (older_)
        all = older_->overviews(length, range);
    each_sum_heading(length, range, [&](const SumHeading& sum) {
        if (const auto [place, is_new] =
                all.emplace(sum.periods.front().step_of(length), sum.overview);
            !is_new)
            place->second.reset();
    });
    const Time until = std::min(range.until, Time::max() - length) + length;
    for (const Period& period : stored_periods({range.since, until}))
        if (const Time start = period.step_of(length); start >= range.since && start < range.until)
            if (std::optional<Overview>& overview = all[start]; !period.is_summed)
                overview.reset();
    return all;
}

std::vector<Period> Reader::each_digest(std::span<const Period> periods, Duration grain,
                                        const DigestVisitor& visit) const {
    std::vector<Period> left_out;
    for (const std::span<const Period> day : runs_of(periods, day_length)) {
        const std::vector<Period> rest_of_day = visit_sums(day, day_length, grain, visit);
        for (const std::span<const Period> hour : runs_of(rest_of_day, hour_length)) {
            std::vector<Period> stored;
            std::ranges::partition_copy(visit_sums(hour, hour_length, grain, visit),
                                        std::back_inserter(left_out), std::back_inserter(stored),
                                        &Period::has_expired);
            for (const std::span<const Period> slot : runs_of(stored, slot_length))
                visit_slot(slot, visit);
        }
    }
    return left_out;
}

/// Visits the sum of the hour or day that `periods` are in, if it fits. Returns those that it
/// lacks.
std::vector<Period> Reader::visit_sums(std::span<const Period> periods, Duration length,
                                       Duration grain, const DigestVisitor& visit) const {
    const Time start = periods.front().step_of(length);
    std::vector<Period> rest = older_ ? older_->visit_sums(periods, length, grain, visit)
                                      : std::vector(periods.begin(), periods.end());
    const auto visit_own = [&] {
        Statement row = database_.query("SELECT start, size, json, rows, tables, means FROM sums "
                                        "WHERE length = ? AND start = ?",
                                        length, start);
        if (!row.next())
            return;
        const SumHeading heading = sum_heading(database_, length, start).value_or(SumHeading{});
        std::vector<Period> others = without(rest, heading.periods);
        if (heading.periods.empty() || others.size() + heading.periods.size() != rest.size() ||
            !is_better(without(rest, others), length, grain))
            return;
        const Period whole = whole_of(heading.periods);
        Report report = checked_report(row, Rows::without_traffic);
        report.start = whole.end() - report.length; // Warnings take their end from the report's.
        visit({whole, heading.overview.periods, report, unsealed(row.bytes(4)),
               unsealed(row.bytes(5))});
        rest = std::move(others);
    };
    if (database_.version() >= 5)
        read("sum", stored_time(start), visit_own);
    return rest;
}

void Reader::visit_slot(std::span<const Period> periods, const DigestVisitor& visit) const {
    Statement owner =
        database_.query(fmt::format("SELECT {0}, {0} IS NOT NULL FROM periods WHERE start = ?",
                                    column_since(database_, 4, "digest")));
    // The sensor may be merging these very digests.
    database_.snapshot([&] {
        std::map<std::int64_t, std::vector<Period>> by_digest;
        std::vector<Period> alone;
        for (const Period& period : periods) {
            const auto place = [&](const Statement& row) {
                (row.integer(1) != 0 ? by_digest[row.integer(0)] : alone).push_back(period);
            };
            if (!survives([&] { read_one(owner, stored_time(period.start), place); }))
                alone.push_back(period);
        }
        for (const auto& [start, its] : by_digest)
            if (!visit_digest(start, its, visit))
                alone.insert(alone.end(), its.begin(), its.end());
        for (const Period& period : alone)
            if (const std::optional<Report> report = at(period.start))
                visit({period, 1, *report, tables_of(*report)});
    });
}

/// Returns false if the digest also covers periods that are not in `periods`, or if it is damaged.
bool Reader::visit_digest(std::int64_t start, std::span<const Period> periods,
                          const DigestVisitor& visit) const {
    bool is_visited = false;
    read("digest", stored_time(periods.front().start), [&] {
        if (periods_in_digest(database_, start) != periods.size())
            return;
        Statement row = database_.query(
            "SELECT start, size, json, rows, tables FROM digests WHERE start = ?", start);
        BlobReader::expect(row.next());
        visit({whole_of(periods), periods.size(), checked_report(row, Rows::without_traffic),
               unsealed(row.bytes(4))});
        is_visited = true;
    });
    return is_visited;
}

} // namespace weir::history
