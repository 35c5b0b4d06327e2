// The part of Store that makes the tables agree again after damage. A period's report has a
// checksum and says when it was, so the other tables are brought into line with the reports.
#include <algorithm>
#include <set>
#include <vector>

#include <fmt/format.h>

#include "user/history/schema.hpp"
#include "user/history/store.hpp"

namespace weir::history {

void Store::repair() {
    std::set<std::int64_t> broken;
    for (Statement rows = database_.query("SELECT start, length, heading, layout FROM periods");
         rows.next();)
        if (!survives([&] { checked_period(rows); }))
            broken.insert(rows.integer(0));
    // Finds each report that has no row in `periods`, and each such row that has neither a report
    // nor a digest.
    for (const std::int64_t start : database_.integers(
             "SELECT start FROM reports WHERE start NOT IN (SELECT start FROM periods) UNION "
             "SELECT start FROM periods WHERE start NOT IN (SELECT start FROM reports) AND "
             "(digest IS NULL OR digest NOT IN (SELECT start FROM digests))"))
        broken.insert(start);

    for (const std::int64_t start : broken)
        database_.transaction([&] { restore_period(start); });
    // One damaged page can hold many periods, and they get one warning.
    if (!broken.empty())
        warn_(damage_text(database_, "period", *broken.begin()) +
              (broken.size() > 1 ? fmt::format(", nor can {} more up to {}", broken.size() - 1,
                                               iso_time(time_from_stored(*broken.rbegin())))
                                 : "") +
              "; a period is restored if its report is whole, and else removed");

    // A digest is removed together with a period that names it, so one that no period names would
    // stay for ever.
    const char* const unnamed =
        "FROM digests WHERE start NOT IN (SELECT digest FROM periods WHERE digest IS NOT NULL)";
    if (database_.integer(fmt::format("SELECT count(*) {}", unnamed)) > 0)
        database_.execute(fmt::format("DELETE {}", unnamed));
    repair_arrivals();
    repair_sums();
}

/// Removes each sum whose heading is damaged. Periods that have lost a sum are summed again.
void Store::repair_sums() {
    std::vector<std::int64_t> broken;
    for (Statement rows = database_.query("SELECT length, start, heading, serial FROM sums");
         rows.next();)
        if (!survives([&] { unpack_sum_heading(rows.length(0), rows.time(1), rows.bytes(2)); })) {
            warn_(damage_text(database_, "sum", rows.integer(1)) + ", so it is removed");
            broken.push_back(rows.integer(3));
        }
    for (const std::int64_t serial : broken)
        database_.run("DELETE FROM sums WHERE serial = ?", serial);
    for (const Duration length : {hour_length, day_length})
        database_.run(
            "UPDATE periods SET summed = 0 WHERE summed AND NOT EXISTS (SELECT 1 FROM sums s "
            "WHERE s.length = ?1 AND s.start BETWEEN periods.start - ?1 AND periods.start + ?2)",
            length, period_slack);
}

/// Writes the period's row again from its report, or removes both.
void Store::restore_period(std::int64_t start) {
    std::optional<Report> report;
    survives([&] { report = stored_report(database_, start); });
    // The restored period keeps its digest, which already counts it.
    const std::int64_t digest =
        database_.integer("SELECT digest FROM periods WHERE start = ?", start);
    for (const char* table : {"periods", "reports"})
        database_.run(fmt::format("DELETE FROM {} WHERE start = ?", table), start);
    if (!report)
        return;
    write(*report, std::nullopt);
    database_.run("UPDATE periods SET digest = nullif(?, 0) WHERE start = ?", digest, start);
}

// Periods are removed by their place in `arrivals`. One that is missing there would stay for ever,
// and a number that damage has made huge would make all the others seem old.
void Store::repair_arrivals() {
    // Reading a file again with shorter periods also leaves gaps in `elapsed`. Those are harmless,
    // so a gap of up to an hour is not taken for damage.
    constexpr std::int64_t harmless_excess = 3'600'000;
    struct Arrival {
        std::int64_t elapsed, start, length;
    };
    std::vector<Arrival> arrivals;
    bool is_sound = true;
    for (Statement rows = database_.query("SELECT start, length, elapsed FROM periods LEFT JOIN "
                                          "arrivals USING (start) ORDER BY start");
         rows.next();) {
        // A period that has lost its place takes that of the one before it.
        const bool has_place = rows.integer(2) > 0;
        const std::int64_t before = arrivals.empty() ? 0 : arrivals.back().elapsed;
        arrivals.push_back({has_place ? rows.integer(2) : before, rows.integer(0),
                            std::max<std::int64_t>(stored_length(rows.length(1)), 1)});
        is_sound &= has_place;
    }
    std::ranges::stable_sort(arrivals, {}, &Arrival::elapsed);
    const auto leaps = [](const Arrival& one, const Arrival& next) {
        return next.elapsed - one.elapsed > next.length + harmless_excess;
    };
    if (is_sound && std::ranges::adjacent_find(arrivals, leaps) == arrivals.end() &&
        database_.integer("SELECT count(*) FROM arrivals") == std::ssize(arrivals))
        return;

    database_.transaction([&] {
        database_.execute("DELETE FROM arrivals");
        Statement insert = database_.query("INSERT INTO arrivals VALUES (?, ?)");
        for (std::int64_t elapsed = 0; const Arrival& arrival : arrivals)
            insert.with(elapsed += arrival.length, arrival.start).run();
    });
}

} // namespace weir::history
