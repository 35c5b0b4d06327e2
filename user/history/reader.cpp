#include "user/history/reader.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <unistd.h>

#include "user/history/digest.hpp"
#include "user/history/schema.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/output.hpp"

namespace weir::history {
namespace {

constexpr std::size_t host_reports_in_batch = 128;

Database open_history(const std::string& directory) {
    const std::string path = history_path(directory);
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT)
        throw Error(fmt::format("there is no {}; give -o the folder of a `weir run -o DIR`", path));
    Database database = Database::open_to_read(path, history_schema);
    if (database.is_blank())
        throw Error(path + " holds no history yet; wait for the sensor's first period");
    return database;
}

/// A column that came with that version of the schema, or what stands for it in an earlier one.
const char* column_since(const Database& database, int version, const char* name,
                         const char* before = "NULL") {
    return database.version() >= version ? name : before;
}

const char* layout_column(const Database& database) {
    return column_since(database, 2, "layout", "1");
}

Statement select_reports(const Database& database, std::string_view condition,
                         const auto&... values) {
    return database.query(fmt::format("SELECT start, size, json, {} FROM reports WHERE {}",
                                      column_since(database, 4, "rows"), condition),
                          values...);
}

/// From the columns start, size, json and rows.
Report stored_report(const Database& database, const Statement& row, Rows rows = Rows::all) {
    try {
        return unpack_report(row.integer(1), row.bytes(2), row.bytes(3), rows);
    } catch (const DamagedError&) {
        throw DamagedError(fmt::format("{} is damaged: the report of {} cannot be read",
                                       database.path(),
                                       iso_time(time_from_stored(row.integer(0)))));
    }
}

/// Returns false if `warn` was told of damage.
bool unless_damaged(const Reader::Warn& warn, const auto& work) {
    try {
        work();
        return true;
    } catch (const DamagedError& damage) {
        if (!warn)
            throw;
        warn(damage.what());
        return false;
    }
}

std::optional<Report> readable_report(const Database& database, const Statement& row,
                                      const Reader::Warn& warn, Rows rows) {
    std::optional<Report> report;
    unless_damaged(warn, [&] { report = stored_report(database, row, rows); });
    return report;
}

std::optional<Report> first_report(const Database& database, Statement rows) {
    return rows.next() ? std::optional(stored_report(database, rows)) : std::nullopt;
}

/// From the columns start, length, heading and layout.
Report host_report(const Statement& row, const Network& hosts, std::string_view rows) {
    Report report =
        unpack_host_report(static_cast<Layout>(row.integer(3)), row.bytes(2), hosts, rows);
    report.start = period_in(row).start;
    report.length = period_in(row).length;
    return report;
}

std::int64_t stored_ceiling(Time time) {
    return std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

/// The start of the period that is under way at `time`, or else `time`.
std::int64_t first_start(const Database& database, Time time) {
    const std::int64_t since = stored_ceiling(time);
    Statement earlier = database.query(
        "SELECT start, start + length FROM periods WHERE start < ? ORDER BY start DESC LIMIT 1",
        since);
    return earlier.next() && earlier.integer(1) > since ? earlier.integer(0) : since;
}

/// Visits what `decode` makes of each row of a query whose ?1 and ?2 bound the start. No query is
/// open during a visit: a reader that waits on a pager would make the sensor's log grow for ever.
void visit_in_batches(const Database& database, TimeRange range, std::size_t batch_size,
                      const auto& query, const auto& decode, const Reader::Visitor& visit) {
    std::vector<std::optional<Report>> batch;
    std::int64_t from = first_start(database, range.since);
    do {
        batch.clear();
        for (Statement rows = query(from, stored_ceiling(range.until));
             batch.size() < batch_size && rows.next();) {
            batch.push_back(decode(rows));
            from = rows.integer(0) + 1;
        }
        for (const std::optional<Report>& report : batch)
            if (report)
                visit(*report);
    } while (batch.size() == batch_size);
}

void add_rows_about(Report& report, const Report& whole, const Network& hosts) {
    for (Ranking& ranking : report.lists) {
        std::ranges::copy_if(whole.rows(ranking.list->path), std::back_inserter(ranking.rows),
                             [&](const Row& row) { return row.is_about(hosts); });
        ranking.count = ranking.rows.size();
    }
}

/// False if the digest has other periods than those too, or if it is damaged.
bool visit_digest(const Database& database, std::int64_t start, std::span<const Period> periods,
                  const auto& visit, const Reader::Warn& warn) {
    Statement row =
        database.query("SELECT start, size, json, rows FROM digests WHERE start = ? AND "
                       "periods = ?",
                       start, periods.size());
    Statement packed = database.query("SELECT tables FROM digests WHERE start = ?", start);
    std::optional<Report> report;
    const auto unpack = [&]() -> const Report& {
        return report ? *report
                      : report.emplace(stored_report(database, row, Rows::without_traffic));
    };
    const auto tables = [&] { return packed.with(start).next() ? unsealed(packed.bytes(0)) : ""; };
    const Period whole{periods.front().start, periods.back().end() - periods.front().start};
    return row.next() && unless_damaged(warn, [&] { visit(StoredDigest{whole, unpack, tables}); });
}

/// Makes a digest of one period.
void visit_report(const Period& period, const Report& report, const auto& visit) {
    const std::string tables = tables_of(report);
    visit(StoredDigest{period, [&]() -> const Report& { return report; },
                       [&] { return std::string_view(tables); }});
}

bool has_incidents(const Database& database) {
    return database.version() >= 3;
}

std::vector<Row> incidents_where(const Database& database, std::string_view condition,
                                 const auto&... values) {
    std::vector<Row> incidents;
    if (has_incidents(database))
        for (Statement rows = database.query(
                 fmt::format("SELECT json FROM incidents WHERE {} ORDER BY start, id", condition),
                 values...);
             rows.next();)
            incidents.push_back(output::parse_json_row(*lists::find("incidents"), rows.bytes(0)));
    return incidents;
}

/// The last of `values` is the most that are wanted.
std::vector<Event> events_where(const Database& database, std::string_view condition,
                                const auto&... values) {
    Statement rows =
        database.query(fmt::format("SELECT time, kind, text, file FROM events WHERE {} "
                                   "ORDER BY time DESC, rowid DESC LIMIT ?",
                                   condition),
                       values...);
    std::vector<Event> events;
    while (rows.next())
        events.push_back(
            {time_from_stored(rows.integer(0)), rows.text(1), rows.text(2), rows.text(3)});
    std::ranges::reverse(events);
    return events;
}

} // namespace

Reader::Reader(const std::string& directory)
    : database_(std::make_unique<Database>(open_history(directory))) {}

Reader::~Reader() = default;

std::optional<TimeRange> Reader::span() const {
    Statement last = database_->query("SELECT (SELECT min(start) FROM periods), start + length "
                                      "FROM periods ORDER BY start DESC LIMIT 1");
    if (!last.next())
        return std::nullopt;
    return TimeRange{time_from_stored(last.integer(0)), time_from_stored(last.integer(1))};
}

std::optional<Report> Reader::before(Time time) const {
    return first_report(
        *database_,
        select_reports(*database_, "start < ? ORDER BY start DESC LIMIT 1", stored_ceiling(time)));
}

std::optional<Report> Reader::after(Time time) const {
    return first_report(*database_, select_reports(*database_, "start > ? ORDER BY start LIMIT 1",
                                                   stored_time(time)));
}

std::vector<Period> Reader::periods(TimeRange range) const {
    std::vector<Period> periods;
    const Time since = std::max(range.since, Time::min() + period_slack) - period_slack;
    for (Statement rows = database_->query(
             "SELECT start, length FROM periods WHERE start >= ? AND start < ? ORDER BY start",
             first_start(*database_, since), stored_ceiling(range.until));
         rows.next();)
        if (period_in(rows).is_in(range))
            periods.push_back(period_in(rows));
    return periods;
}

std::optional<Report> Reader::at(Time start, const Warn& warn, Rows rows) const {
    Statement row = select_reports(*database_, "start = ?", stored_time(start));
    return row.next() ? readable_report(*database_, row, warn, rows) : std::nullopt;
}

std::vector<Time> Reader::stored_after(Time start) const {
    const bool has_arrivals = database_->version() >= 2;
    Statement rows = database_->query(
        has_arrivals ? "SELECT start FROM arrivals WHERE ifnull(elapsed > (SELECT elapsed FROM "
                       "arrivals WHERE start = ?1), start > ?1) ORDER BY elapsed"
                     : "SELECT start FROM periods WHERE start > ?1 ORDER BY start",
        stored_time(start));
    std::vector<Time> starts;
    while (rows.next())
        starts.push_back(time_from_stored(rows.integer(0)));
    return starts;
}

void Reader::each_report(TimeRange range, const Visitor& visit, const Warn& warn, Rows rows) const {
    each_report_where("start >= ? AND start < ? ORDER BY start", range, visit, warn, rows);
}

void Reader::each_eventful_report(TimeRange range, const Visitor& visit, const Warn& warn) const {
    each_report_where("start = (SELECT min(start) FROM events WHERE start >= ? AND start < ?)",
                      range, visit, warn, Rows::all);
}

void Reader::each_report_where(std::string_view condition, TimeRange range, const Visitor& visit,
                               const Warn& warn, Rows rows) const {
    const auto query = [&](std::int64_t from, std::int64_t until) {
        return select_reports(*database_, condition, from, until);
    };
    const auto decode = [&](const Statement& row) {
        return readable_report(*database_, row, warn, rows);
    };
    visit_in_batches(*database_, range, 1, query, decode, visit);
}

void Reader::each_host_report(TimeRange range, const Network& hosts, const Visitor& visit) const {
    const auto query = [&](std::int64_t from, std::int64_t until) {
        return database_->query(
            fmt::format(
                "SELECT start, length, heading, {0}, iif({0} < 3, (SELECT h.rows FROM hosts h "
                "WHERE h.start = p.start AND host = ?3), (SELECT {1} FROM reports r WHERE "
                "r.start = p.start)) FROM periods p WHERE start >= ?1 AND start < ?2 "
                "ORDER BY start",
                layout_column(*database_), column_since(*database_, 4, "r.rows")),
            from, until, stored_host(hosts.address));
    };
    const auto decode = [&](const Statement& row) -> std::optional<Report> {
        // The table `hosts` knows no networks, and not the order of rows about different hosts.
        const bool is_earlier = static_cast<Layout>(row.integer(3)) != Layout::once;
        Report report = host_report(row, hosts, is_earlier && !hosts.is_host() ? "" : row.bytes(4));
        if (is_earlier && !hosts.is_host())
            add_rows_about(report, at(report.start, {}).value_or(Report{}), hosts);
        return std::ranges::any_of(report.lists, &Ranking::count) ? std::optional(std::move(report))
                                                                  : std::nullopt;
    };
    visit_in_batches(*database_, range, host_reports_in_batch, query, decode, visit);
}

void Reader::each_heading(TimeRange range, const Visitor& visit) const {
    const auto query = [&](std::int64_t from, std::int64_t until) {
        return database_->query(fmt::format("SELECT start, length, heading, {} FROM periods "
                                            "WHERE start >= ? AND start < ? ORDER BY start",
                                            layout_column(*database_)),
                                from, until);
    };
    const auto decode = [](const Statement& row) { return host_report(row, {}, ""); };
    visit_in_batches(*database_, range, host_reports_in_batch, query, decode, visit);
}

void Reader::each_digest(std::span<const Period> periods,
                         const std::function<void(const StoredDigest&)>& visit,
                         const Warn& warn) const {
    Statement owners = database_->query(
        fmt::format("SELECT start, length, {0}, {0} IS NOT NULL FROM periods WHERE start BETWEEN ? "
                    "AND ? ORDER BY start",
                    column_since(*database_, 4, "digest")));
    for (const std::span<const Period> slot : runs_of(periods, slot_length)) {
        // The sensor may be merging these very digests.
        database_->snapshot([&] {
            std::map<std::int64_t, std::vector<Period>> by_digest;
            std::vector<Period> alone;
            for (owners.with(stored_time(slot.front().start), stored_time(slot.back().start));
                 owners.next();)
                if (std::ranges::binary_search(slot, period_in(owners).start, {}, &Period::start))
                    (owners.integer(3) != 0 ? by_digest[owners.integer(2)] : alone)
                        .push_back(period_in(owners));
            for (const auto& [start, its] : by_digest)
                if (!visit_digest(*database_, start, its, visit, warn))
                    alone.insert(alone.end(), its.begin(), its.end());
            for (const Period& period : alone)
                if (const std::optional<Report> report = at(period.start, warn))
                    visit_report(period, *report, visit);
        });
    }
}

std::uint64_t Reader::digest_bytes() const {
    return database_->version() >= 4 ? database_->integer("SELECT sum(length(tables)) FROM digests")
                                     : 0;
}

std::optional<Report> Reader::incident_report(TimeRange range) const {
    std::optional<Report> sum;
    each_heading(range, [&](const Report& period) {
        if (!sum)
            sum = {.sysname = period.sysname, .start = period.start};
        sum->length = period.start + period.length - sum->start;
        sum->totals += period.totals;
        for (const SourceCounts& source : period.sources)
            add_source(sum->sources, source);
    });

    std::vector<Row> rows = incidents(range);
    if (!sum && !rows.empty())
        sum = {.start = rows.front().get<Moment>("start").value_or(Time())};
    if (sum)
        sum->lists.push_back({lists::find("incidents"), rows.size(), std::move(rows)});
    return sum;
}

std::vector<Row> Reader::incidents(TimeRange range) const {
    return incidents_where(*database_, "start < ? AND (end IS NULL OR end > ?)",
                           stored_ceiling(range.until), stored_ceiling(range.since));
}

std::vector<Row> Reader::incidents_since(Time start) const {
    return incidents_where(*database_, "period >= ?", stored_time(start));
}

std::vector<Row> Reader::incidents(bool ended_too) const {
    return incidents_where(*database_, ended_too ? "true" : "end IS NULL");
}

std::uint64_t Reader::last_incident_id() const {
    return has_incidents(*database_)
               ? database_->integer("SELECT seq FROM sqlite_sequence WHERE name = 'incidents'")
               : 0;
}

std::vector<Event> Reader::events(TimeRange range, std::size_t limit) const {
    return events_where(*database_, "time >= ? AND time < ?", stored_ceiling(range.since),
                        stored_ceiling(range.until), limit);
}

std::vector<Event> Reader::events_of(Time first, Time last, std::size_t limit) const {
    return events_where(*database_, "start BETWEEN ? AND ?", stored_time(first), stored_time(last),
                        limit);
}

} // namespace weir::history
