#include "user/history/store.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/history/schema.hpp"

namespace weir::history {
namespace {

constexpr std::uint64_t page_bytes = 4096;
constexpr std::uint64_t largest_log = 8 << 20;
constexpr auto checkpoint_interval = std::chrono::seconds(10);

/// Live periods are a moment shorter or longer than planned, so their total may just miss `keep`.
constexpr auto length_slack = std::chrono::milliseconds(100);

/// A full history keeps an eighth of its room for hours, and a quarter for days. That leaves most
/// of it to the periods, and lets days outlast hours, which take many times as much for the same
/// time.
constexpr std::uint64_t hours_share = 8, days_share = 4;

/// The part of history_limit that is set aside for SQLite's write-ahead log.
std::uint64_t log_share(std::uint64_t bytes) {
    return std::min(bytes / 4, largest_log);
}

} // namespace

Store::Store(const std::string& path, bool replay, Warn warn)
    : database_(Database::open_to_write(path, history_schema)), replay_(replay),
      warn_(std::move(warn)) {}

void Store::checkpoint() {
    database_.execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

bool Store::has(const Period& period) const {
    std::optional<SumHeading> day;
    survives([&] { day = sum_heading(database_, day_length, period.step_of(day_length)); });
    const std::int64_t start = stored_time(period.start);
    return database_.integer("SELECT count(*) FROM periods WHERE start = ?", start) > 0 ||
           (day && std::ranges::count(day->periods, time_from_stored(start), &Period::start) > 0);
}

std::uint64_t Store::room(const Retention& retention) const {
    const Disk disk(database_.path());
    const std::uint64_t reachable =
        disk.available() + size_on_disk(database_.path()) + size_on_disk(database_.path() + "-wal");
    const std::uint64_t spare =
        reachable - std::min(reachable / 2, disk.kept_from(DiskUse::retention));
    // When something else fills the disk the history stops growing, but it need not shrink.
    const std::uint64_t file = std::min(bytes_of("PRAGMA page_count"), disk.size() / 2);
    return std::min(retention.bytes, std::max(spare, file + std::min((file + 2) / 3, largest_log)));
}

void Store::add(const DigestedReport& period) {
    const Report& report = period.report;
    if (Disk(database_.path()).spare(DiskUse::period) == 0)
        throw SystemError("cannot write " + database_.path(), ENOSPC);

    // This comes before the new period is stored, so that the day's sum ends where an hour does.
    can_sum_ = true;
    if (!converted_to_)
        sum_up_before({report.start, report.length});

    const bool has_room = has_room_for_digests();
    const std::int64_t start = stored_time(report.start);
    database_.transaction([&] {
        erase(start, false);
        database_.run(
            "INSERT OR IGNORE INTO arrivals SELECT ifnull(max(elapsed), 0) + max(?, 1), ? "
            "FROM arrivals",
            report.length, start);
        write(report, has_room ? std::optional<std::string_view>(period.tables) : std::nullopt);
        write_events(database_, report.events, start);
        write_incidents(database_, report.rows("incidents"), start);
        if (has_room)
            merge_digests_up_to({report.start, report.length});
    });

    // This syncs, and lets a copy of history.db without its log be up to date.
    if (const auto now = std::chrono::steady_clock::now();
        now - checkpointed_ > checkpoint_interval) {
        database_.execute("PRAGMA wal_checkpoint(PASSIVE)");
        checkpointed_ = now;
    }
}

bool Store::has_room_for_digests() const {
    return Disk(database_.path()).spare(DiskUse::digest) > 0;
}

/// If there are `tables`, the period also gets a digest of its own.
void Store::write(const Report& report, std::optional<std::string_view> tables) {
    const std::int64_t start = stored_time(report.start);
    const PackedReport packed = pack_report(report);
    database_.run("REPLACE INTO periods VALUES (?1, ?2, ?3, ?4, iif(?5, ?1, NULL), 0)", start,
                  report.length,
                  Blob{sealed_heading({report.start, report.length}, pack_heading(report))},
                  present_layout, tables.has_value());
    database_.run("REPLACE INTO reports VALUES (?, ?, ?, ?)", start, packed.size, Blob{packed.json},
                  Blob{packed.rows});
    if (tables)
        write_digest(start, 1, packed, *tables);
}

void Store::write_digest(std::int64_t start, std::int64_t periods, const PackedReport& report,
                         std::string_view tables) {
    database_.run("REPLACE INTO digests VALUES (?, ?, ?, ?, ?, ?)", start, periods, report.size,
                  Blob{report.json}, Blob{report.rows}, Blob{sealed(std::string(tables))});
}

// Digests are merged on the disk and not in memory, so a kill or a restart costs them nothing.
void Store::merge_digests_up_to(const Period& latest) {
    constexpr std::size_t most_unmerged = 10;
    const Time slot = latest.step_of(slot_length);
    merge_digests(slot, most_unmerged, false);
    if (const std::optional<Time> before = slot_before(latest); before && before != slot)
        for (const bool summed : {false, true})
            merge_digests(*before, 2, summed);
}

/// The start of the five minutes that the period before this one counts for.
std::optional<Time> Store::slot_before(const Period& period) const {
    Statement row = database_.query(
        "SELECT start, length FROM periods WHERE start < ? ORDER BY start DESC LIMIT 1",
        period.start);
    return row.next() ? std::optional(period_in(row).step_of(slot_length)) : std::nullopt;
}

/// Merges the digests of five minutes into one, if there are at least `least`. It takes either
/// those that are `summed` or the others, since a reader cannot add a digest to an hour that has
/// part of it.
void Store::merge_digests(Time slot, std::size_t least, bool summed) {
    const std::int64_t from = stored_time(slot - period_slack),
                       until = stored_time(slot + slot_length);
    std::vector<std::int64_t> starts;
    for (Statement rows = database_.query(
             "SELECT start, length FROM periods WHERE start BETWEEN ? AND ? AND digest = start AND "
             "summed = ?",
             from, until, summed);
         rows.next();)
        if (period_in(rows).step_of(slot_length) == slot)
            starts.push_back(rows.integer(0));
    if (starts.size() < least)
        return;

    Digest sum;
    std::optional<std::int64_t> first;
    std::int64_t periods = 0;
    for (const std::int64_t start : starts) {
        const std::optional<DigestedReport> digest = read_digest(start);
        if (!digest)
            continue;
        sum.add(digest->report, digest->tables);
        periods += database_.integer("SELECT periods FROM digests WHERE start = ?", start);
        first = first.value_or(start);
        database_.run("DELETE FROM digests WHERE start = ?", start);
        database_.run("UPDATE periods SET digest = ? WHERE start BETWEEN ? AND ? AND digest = ?",
                      *first, from, until, start);
    }
    if (!first)
        return;
    DigestedReport merged = std::move(sum).pack();
    write_digest(*first, periods, pack_report(std::move(merged.report)), merged.tables);
}

/// A damaged digest is dropped, and its periods are summed from their reports from then on.
std::optional<DigestedReport> Store::read_digest(std::int64_t start) {
    std::optional<DigestedReport> digest;
    const auto read = [&] {
        periods_in_digest(database_, start);
        Statement row = database_.query(
            "SELECT start, size, json, rows, tables FROM digests WHERE start = ?", start);
        BlobReader::expect(row.next());
        digest = {checked_report(row, Rows::without_traffic), std::string(unsealed(row.bytes(4)))};
    };
    if (!survives(read)) {
        warn_(damage_text(database_, "digest", start) +
              ", so its periods are summed from their reports");
        drop_digest(start);
    }
    return digest;
}

void Store::drop_digest(std::int64_t start) {
    database_.run("DELETE FROM digests WHERE start = ?", start);
    database_.run(
        "UPDATE periods SET digest = NULL WHERE start BETWEEN ?1 AND ?1 + ?2 AND digest = ?1",
        start, slot_length + period_slack);
}

void Store::catch_up(const Report& latest, Duration budget) {
    const SteadyTime deadline = std::chrono::steady_clock::now() + budget;
    while (converted_to_ && has_room_for_digests() && std::chrono::steady_clock::now() < deadline) {
        std::optional<Period> next;
        if (Statement row = database_.query("SELECT start, length FROM periods WHERE start < ? AND "
                                            "layout < ? ORDER BY start DESC LIMIT 1",
                                            *converted_to_, present_layout);
            row.next())
            next = period_in(row);
        if (next)
            database_.transaction([&] { convert(*next); });
        converted_to_ = next ? std::optional(stored_time(next->start)) : std::nullopt;
    }
    while (!converted_to_ && std::chrono::steady_clock::now() < deadline &&
           sum_up_before({latest.start, latest.length})) {
    }
}

void Store::convert(const Period& period) {
    const std::int64_t start = stored_time(period.start);
    std::optional<Report> report;
    survives([&] { report = stored_report(database_, start); });
    if (!report)
        return warn_(damage_text(database_, "report", start) + ", so it is left as it is");
    report->start = period.start;
    write(*report, tables_of(*report));

    // Periods are converted from the latest back, so five minutes are complete with their first.
    if (const Time slot = period.step_of(slot_length); slot_before(period) != slot)
        merge_digests(slot, 2, false);
}

void Store::add(std::span<const Row> incidents) {
    database_.transaction([&] {
        write_incidents(
            database_, incidents,
            database_.integer("SELECT start FROM arrivals ORDER BY elapsed DESC LIMIT 1"));
    });
}

// A period must be old both by the order of storing and by its date. A live sensor also counts a
// date in the future as old. A file does not, since it may just be older than what is stored.
void Store::remove_expired(const Report& latest, const Retention& retention) {
    const Duration keep = retention.keep;
    const std::int64_t start = stored_time(latest.start);
    const std::int64_t end = start + stored_length(latest.length);
    while (erase_each(database_.query(
        "SELECT start, length FROM arrivals LEFT JOIN periods USING (start) WHERE "
        "elapsed <= (SELECT max(elapsed) FROM arrivals) - ?1 AND "
        "(+start < ?2 OR (+start > ?3 AND NOT ?4)) ORDER BY elapsed LIMIT 16",
        keep - length_slack, std::min(end - stored_length(keep), start), start, replay_))) {
    }

    // A day is old once enough other days were stored after it, so a wrong date removes none.
    for (const std::int64_t day : database_.integers(
             "SELECT start FROM (SELECT start FROM sums WHERE length = ?1 ORDER BY serial DESC "
             "LIMIT -1 OFFSET ?2) WHERE start + ?1 <= ?3 OR (start > ?4 AND NOT ?5)",
             day_length, retention.keep_sums / day_length, end - stored_length(retention.keep_sums),
             end, replay_))
        remove_sum(day_length, day);
}

bool Store::fits_in(std::uint64_t bytes) const {
    return bytes_of("PRAGMA page_count") - bytes_of("PRAGMA freelist_count") <=
           bytes - log_share(bytes);
}

bool Store::shrink_to(std::uint64_t bytes, const Report& latest) {
    const std::uint64_t file_bytes = bytes - log_share(bytes);
    // The log gets half of its share, since it overshoots its own limit by one transaction.
    const std::uint64_t available = Disk(database_.path()).available();
    const std::uint64_t log_pages = std::min(log_share(bytes), available) / 2 / page_bytes + 1;
    database_.execute(fmt::format("PRAGMA wal_autocheckpoint = {}", log_pages));

    bool removed = false;
    const auto remove_period = [&] {
        return erase_each(database_.query("SELECT start, length FROM arrivals LEFT JOIN periods "
                                          "USING (start) WHERE start != ? ORDER BY elapsed LIMIT 1",
                                          latest.start));
    };
    while (!fits_in(bytes) && (remove_sum_over(hour_length, bytes / hours_share) ||
                               remove_sum_over(day_length, bytes / days_share) || remove_period() ||
                               remove_sum_over(hour_length, 0) || remove_sum_over(day_length, 0)))
        removed = true;
    // In steps, since every page that moves passes through the log.
    while (bytes_of("PRAGMA page_count") > file_bytes && bytes_of("PRAGMA freelist_count") > 0 &&
           database_.integer("PRAGMA auto_vacuum") != 0) {
        const std::uint64_t surplus =
            (bytes_of("PRAGMA page_count") - file_bytes - 1) / page_bytes + 1;
        database_.execute(
            fmt::format("PRAGMA incremental_vacuum({})", std::min(surplus, log_pages / 4 + 1)));
    }
    return removed;
}

/// Removes a period. With `keeps_log` its incidents stay, and so do the events that do not merely
/// repeat an incident.
void Store::erase(std::int64_t start, bool keeps_log) {
    // A period cannot be taken out of its digest, so the others are summed from their reports.
    drop_digest(database_.integer(
        "SELECT ifnull((SELECT digest FROM periods WHERE start = ?1), ?1)", start));
    for (const char* table : {"periods", "reports"})
        database_.run(fmt::format("DELETE FROM {} WHERE start = ?", table), start);
    database_.run("DELETE FROM events WHERE start = ? AND NOT ?", start, keeps_log);
    for (const EventKind& kind : event_kinds)
        if (kind.of_incident)
            database_.run("DELETE FROM events WHERE start = ? AND kind = ?", start, kind.name);
    if (!keeps_log)
        database_.run("DELETE FROM incidents WHERE period = ?", start);
}

/// Removes the periods whose start and length the query gives. Returns whether there were any.
bool Store::erase_each(Statement starts) {
    std::vector<Period> doomed;
    while (starts.next())
        doomed.push_back(period_in(starts));
    if (doomed.empty())
        return false;
    for (const Period& period : doomed)
        if (database_.integer("SELECT NOT summed FROM periods WHERE start = ?", period.start) != 0)
            sum_up(period);
    database_.transaction([&] {
        for (const Period& period : doomed) {
            const std::int64_t start = stored_time(period.start);
            erase(start,
                  database_.integer("SELECT count(*) FROM sums WHERE length = ? AND start = ?",
                                    day_length, period.step_of(day_length)) > 0);
            database_.run("DELETE FROM arrivals WHERE start = ?", start);
        }
    });
    return true;
}

std::uint64_t Store::bytes_of(const char* pragma) const {
    return database_.integer(pragma) * page_bytes;
}

} // namespace weir::history
