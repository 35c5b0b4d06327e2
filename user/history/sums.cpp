#include "user/history/sums.hpp"

#include "user/common/disk.hpp"
#include "user/history/blob.hpp"
#include "user/history/packing.hpp"
#include "user/output/output.hpp"

namespace weir::history {
namespace {

void overview_fields(auto& field, auto& overview) {
    field(overview.traffic, overview.dropped, overview.suspects, overview.worm_hosts,
          overview.periods, overview.counted);
}

/// The events and incidents of that day, which stay as long as its sum does.
std::int64_t log_bytes(const Database& database, Time day) {
    return database.integer(
        "SELECT (SELECT total(length(text) + length(file)) FROM events WHERE start >= ?1 AND start "
        "< ?2) + (SELECT total(length(json)) FROM incidents WHERE period >= ?1 AND period < ?2)",
        day, day + day_length);
}

} // namespace

Overview overview_of(const Report& sum, std::uint64_t periods) {
    const auto count = [&](std::string_view path) {
        return sum.list(path) != nullptr ? sum.list(path)->count : 0;
    };
    return {sum.totals.all, sum.totals.dropped, count("suspects"), count("worm_hosts"),
            periods,        sum.length};
}

void write_sum(Database& database, PackedSum sum) {
    const Time start = sum.heading.periods.front().step_of(sum.length);
    sum.digest.report.start = start;
    const std::string heading = pack_sum_heading(sum.length, start, sum.heading),
                      tables = sealed(std::move(sum.digest.tables)),
                      means = sealed(std::move(sum.means));
    const PackedReport report = pack_report(std::move(sum.digest.report));
    const std::size_t bytes =
        heading.size() + report.json.size() + report.rows.size() + tables.size() + means.size();
    require_room(database.path(), DiskUse::digest, 2 * bytes); // It is also in the log for a while.
    database.run("REPLACE INTO sums VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", sum.length, start,
                 bytes + (sum.length == day_length ? log_bytes(database, start) : 0), Blob{heading},
                 report.size, Blob{report.json}, Blob{report.rows}, Blob{tables}, Blob{means});
}

// It repeats the row's key, so that its checksum covers that too.
std::string pack_sum_heading(Duration length, Time start, const SumHeading& heading) {
    std::string packed;
    BlobWriter write(packed);
    write(length, start);
    overview_fields(write, heading.overview);
    for (Time before = start - period_slack; const Period& period : heading.periods)
        write(period.start - std::exchange(before, period.start), period.length, period.dropped);
    return sealed(std::move(packed));
}

SumHeading unpack_sum_heading(Duration length, Time start, std::string_view packed) {
    BlobReader read(unsealed(packed));
    std::pair<Duration, Time> key;
    read(key.first, key.second);
    BlobReader::expect(key == std::pair(length, start));
    SumHeading heading;
    overview_fields(read, heading.overview);
    Period period{.start = start - period_slack, .kept_by = length, .is_summed = true};
    do {
        Duration later{};
        read(later, period.length, period.dropped);
        period.start += later;
        BlobReader::expect(period.start < start + length);
        heading.periods.push_back(period);
    } while (!read.finished());
    return heading;
}

std::optional<SumHeading> sum_heading(const Database& database, Duration length, Time start) {
    Statement row =
        database.query("SELECT heading FROM sums WHERE length = ? AND start = ?", length, start);
    return row.next() ? std::optional(unpack_sum_heading(length, start, row.bytes(0)))
                      : std::nullopt;
}

void write_events(Database& database, std::span<const Event> events, std::int64_t period) {
    Statement add = database.query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const Event& event : events)
        add.with(period, event.time, event.kind, event.text, event.file, event.trigger,
                 event.incident_id, listed(event.blame.culprits), listed(event.blame.victims))
            .run();
}

// A period that had to wait for the disk must not open again what has ended since.
void write_incidents(Database& database, std::span<const Row> incidents, std::int64_t period) {
    Statement keep = database.query(
        "INSERT INTO incidents VALUES (?1, ?2, nullif(?3, -1), ?4, ?5) ON CONFLICT (id) DO UPDATE "
        "SET start = ?2, end = excluded.end, period = ?4, json = ?5 WHERE end IS NULL OR ?3 != -1");
    for (const Row& row : incidents) {
        const Moment& end = row.get<Moment>("end");
        keep.with(row.count("id"), row.get<Moment>("start").value_or(Time()),
                  end ? stored_time(*end) : -1, period, output::format_json_row(row))
            .run();
    }
}

} // namespace weir::history
