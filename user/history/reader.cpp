#include "user/history/reader.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include <fmt/format.h>
#include <unistd.h>

#include "user/history/digest.hpp"
#include "user/history/schema.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::history {
namespace {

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

/// The tables that list the periods. Where one is damaged, the other still has them.
std::array<const char*, 2> period_lists(const Database& database) {
    return {"periods", database.version() >= 2 ? "arrivals" : "reports"};
}

std::int64_t stored_ceiling(Time time) {
    return std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

/// The start of the period that is under way at `time`, or else `time`.
std::int64_t first_start(const Database& database, Time time) {
    std::int64_t first = stored_ceiling(time);
    survives([&] {
        Statement earlier = database.query(
            "SELECT start, start + length FROM periods WHERE start < ? ORDER BY start DESC LIMIT 1",
            first);
        if (earlier.next() && earlier.integer(1) > first)
            first = earlier.integer(0);
    });
    return first;
}

/// Leaves no query open: a reader that waits on a pager would make the sensor's log grow for ever.
void read_one(Statement& query, std::int64_t start, const auto& decode) {
    const std::unique_ptr<Statement, void (*)(Statement*)> closer(
        &query, [](Statement* open) { open->with(); });
    BlobReader::expect(query.with(start).next());
    decode(query);
}

void add_rows_about(Report& report, const Report& whole, const Network& hosts) {
    for (Ranking& ranking : report.lists) {
        std::ranges::copy_if(whole.rows(ranking.list->path), std::back_inserter(ranking.rows),
                             [&](const Row& row) { return row.is_about(hosts); });
        ranking.count = ranking.rows.size();
    }
}

/// What each_host_report() gives for a period, made from its whole report.
Report part_of(const Report& whole, const std::optional<Network>& hosts) {
    Report part = unpack_host_report(Layout::once, pack_heading(whole), {}, "");
    part.start = whole.start;
    part.length = whole.length;
    if (hosts)
        add_rows_about(part, whole, *hosts);
    return part;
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

} // namespace

Reader::Reader(const std::string& directory, Warn warn)
    : database_(open_history(directory)), warn_(std::move(warn)) {}

/// Does `work`, which reads one part of the history. Returns false if that part is damaged.
bool Reader::read(std::string_view part, std::int64_t time, const auto& work) const {
    const bool is_sound = survives(work);
    if (!is_sound)
        warn(damage_text(database_, part, time));
    return is_sound;
}

void Reader::warn(const std::string& damage) const {
    if (warn_ && warned_.insert(damage).second)
        warn_(damage);
}

bool Reader::has(Time start) const {
    bool found = false;
    for (const char* table : period_lists(database_))
        survives([&] {
            found = found ||
                    database_.integer(fmt::format("SELECT count(*) FROM {} WHERE start = ?", table),
                                      stored_time(start)) > 0;
        });
    return found;
}

// A scan of a table ends at its first damaged page. So the walks below ask for one period at a
// time, from this list.
std::vector<std::int64_t> Reader::starts_in(TimeRange range) const {
    const std::int64_t from = first_start(database_, range.since),
                       until = stored_ceiling(range.until);
    std::vector<std::int64_t> starts;
    for (const char* table : period_lists(database_))
        survives([&] {
            for (Statement rows = database_.query(
                     fmt::format("SELECT start FROM {} WHERE start >= ? AND start < ?", table),
                     from, until);
                 rows.next();)
                starts.push_back(rows.integer(0));
        });
    std::ranges::sort(starts);
    starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
    return starts;
}

std::optional<TimeRange> Reader::span() const {
    std::optional<TimeRange> span;
    const auto read_ends = [&] {
        if (Statement last =
                database_.query("SELECT (SELECT min(start) FROM periods), start + length "
                                "FROM periods ORDER BY start DESC LIMIT 1");
            last.next())
            span = {time_from_stored(last.integer(0)), time_from_stored(last.integer(1))};
    };
    if (!survives(read_ends))
        if (const std::vector<Period> all = periods({}); !all.empty())
            span = {all.front().start, all.back().end()};
    return span;
}

std::optional<Report> Reader::before(Time time) const {
    return first_readable("start < ? ORDER BY start DESC", stored_ceiling(time));
}

std::optional<Report> Reader::after(Time time) const {
    return first_readable("start > ? ORDER BY start", stored_time(time));
}

std::optional<Report> Reader::first_readable(std::string_view condition, std::int64_t time) const {
    std::optional<Report> report;
    for (const char* table : period_lists(database_))
        survives([&] {
            for (Statement rows = database_.query(
                     fmt::format("SELECT start FROM {} WHERE {}", table, condition), time);
                 !report && rows.next();)
                report = at(time_from_stored(rows.integer(0)));
        });
    return report;
}

std::vector<Period> Reader::periods(TimeRange range) const {
    const Time since = std::max(range.since, Time::min() + period_slack) - period_slack;
    Statement query = database_.query(
        fmt::format("SELECT start, length, heading, {} FROM periods WHERE start = ?",
                    layout_column(database_)));
    std::vector<Period> periods;
    database_.snapshot([&] {
        for (const std::int64_t start : starts_in({since, range.until})) {
            const auto add = [&](const Statement& row) { periods.push_back(checked_period(row)); };
            if (!read("heading", start, [&] { read_one(query, start, add); }))
                if (const std::optional<Report> report = at(time_from_stored(start)))
                    periods.push_back({time_from_stored(start), report->length});
        }
    });
    std::erase_if(periods, [&](const Period& period) { return !period.is_in(range); });
    return periods;
}

std::optional<Report> Reader::at(Time start, Rows rows) const {
    std::optional<Report> report;
    read("report", stored_time(start), [&] {
        Statement row = select_reports(database_, "start = ?", stored_time(start));
        if (row.next())
            report = checked_report(row, rows);
        else // The sensor may have removed the whole period meanwhile.
            BlobReader::expect(!has(start));
    });
    return report;
}

std::vector<Time> Reader::stored_after(Time start) const {
    std::vector<std::int64_t> starts;
    const auto read_arrivals = [&] {
        for (Statement rows = database_.query(
                 "SELECT start FROM arrivals WHERE ifnull(elapsed > (SELECT elapsed FROM arrivals "
                 "WHERE start = ?1), start > ?1) ORDER BY elapsed",
                 stored_time(start));
             rows.next();)
            starts.push_back(rows.integer(0));
    };
    if (database_.version() < 2 || !survives(read_arrivals)) {
        starts = starts_in({.since = start});
        std::erase_if(starts, [&](std::int64_t each) { return each <= stored_time(start); });
    }
    std::vector<Time> times;
    std::ranges::transform(starts, std::back_inserter(times), time_from_stored);
    return times;
}

void Reader::each_report(TimeRange range, const Visitor& visit, Rows rows) const {
    for (const std::int64_t start : starts_in(range))
        if (const std::optional<Report> report = at(time_from_stored(start), rows))
            visit(*report);
}

void Reader::each_eventful_report(TimeRange range, const Visitor& visit) const {
    std::vector<std::int64_t> starts;
    const auto read_starts = [&] {
        for (Statement rows = database_.query(
                 "SELECT DISTINCT start FROM events WHERE start >= ? AND start < ? ORDER BY start",
                 first_start(database_, range.since), stored_ceiling(range.until));
             rows.next();)
            starts.push_back(rows.integer(0));
    };
    if (!survives(read_starts))
        starts = starts_in(range);
    for (const std::int64_t start : starts)
        if (const std::optional<Report> report = at(time_from_stored(start));
            report && !report->events.empty())
            visit(*report);
}

void Reader::each_host_report(TimeRange range, const Network& hosts, const Visitor& visit) const {
    each_part(range, hosts, [&](const Report& report) {
        if (std::ranges::any_of(report.lists, &Ranking::count))
            visit(report);
    });
}

void Reader::each_heading(TimeRange range, const Visitor& visit) const {
    each_part(range, std::nullopt, visit);
}

/// Visits each period's heading, with the rows about `hosts`. It reads the whole report only if the
/// heading or those rows are damaged.
void Reader::each_part(TimeRange range, const std::optional<Network>& hosts,
                       const Visitor& visit) const {
    const std::string rows =
        fmt::format("iif({} < 3, (SELECT h.rows FROM hosts h WHERE h.start = ?1 AND host = ?2), "
                    "(SELECT {} FROM "
                    "reports r WHERE r.start = ?1))",
                    layout_column(database_), column_since(database_, 4, "r.rows"));
    Statement query = database_.query(
        fmt::format("SELECT start, length, heading, {}, {} FROM periods WHERE start = ?1",
                    layout_column(database_), hosts ? rows : "NULL"));
    if (hosts)
        query.with(0, stored_host(hosts->address)); // The host stays bound.

    // One snapshot for many periods saves locking the file for each. None is held during a visit.
    constexpr std::size_t batch_size = 128;
    const std::vector<std::int64_t> starts = starts_in(range);
    for (auto start = starts.begin(); start != starts.end();) {
        std::vector<Report> batch;
        database_.snapshot([&] {
            for (; start != starts.end() && batch.size() < batch_size; ++start)
                if (std::optional<Report> part = part_at(*start, query, hosts))
                    batch.push_back(std::move(*part));
        });
        std::ranges::for_each(batch, std::cref(visit));
    }
}

std::optional<Report> Reader::part_at(std::int64_t start, Statement& query,
                                      const std::optional<Network>& hosts) const {
    std::optional<Report> part;
    const auto unpack = [&](const Statement& row) {
        const Period period = checked_period(row);
        const auto layout = static_cast<Layout>(row.integer(3));
        // The table `hosts` cannot answer for a network: it is keyed by single hosts, and does not
        // keep the order of rows about different hosts.
        if (hosts && layout != Layout::once && !hosts->is_host())
            return;
        BlobReader::expect(!hosts || layout != Layout::once || !row.bytes(4).empty());
        part = unpack_host_report(layout, row.bytes(2), hosts.value_or(Network{}), row.bytes(4));
        part->start = period.start;
        part->length = period.length;
    };
    const bool is_sound = survives([&] { read_one(query, start, unpack); });
    if (part)
        return part;
    const std::optional<Report> whole = at(time_from_stored(start));
    if (whole && !is_sound) // Otherwise the report has had its warning, or the period is gone.
        warn(damage_text(database_, "heading", start));
    return whole ? std::optional(part_of(*whole, hosts)) : std::nullopt;
}

void Reader::each_digest(std::span<const Period> periods,
                         const std::function<void(const StoredDigest&)>& visit) const {
    Statement owner =
        database_.query(fmt::format("SELECT {0}, {0} IS NOT NULL FROM periods WHERE start = ?",
                                    column_since(database_, 4, "digest")));
    for (const std::span<const Period> slot : runs_of(periods, slot_length)) {
        // The sensor may be merging these very digests.
        database_.snapshot([&] {
            std::map<std::int64_t, std::vector<Period>> by_digest;
            std::vector<Period> alone;
            for (const Period& period : slot) {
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
                    visit_report(period, *report, visit);
        });
    }
}

/// Returns false if the digest also covers periods that are not in `periods`, or if it is damaged.
bool Reader::visit_digest(std::int64_t start, std::span<const Period> periods,
                          const std::function<void(const StoredDigest&)>& visit) const {
    Statement row =
        database_.query("SELECT start, size, json, rows FROM digests WHERE start = ?", start);
    Statement packed = database_.query("SELECT tables FROM digests WHERE start = ?", start);
    std::optional<Report> report;
    const auto unpack = [&]() -> const Report& {
        BlobReader::expect(report || row.next());
        return report ? *report : report.emplace(checked_report(row, Rows::without_traffic));
    };
    const auto tables = [&] {
        BlobReader::expect(packed.with(start).next());
        return unsealed(packed.bytes(0));
    };
    const Period whole{periods.front().start, periods.back().end() - periods.front().start};
    bool is_wanted = false;
    return read("digest", stored_time(whole.start),
                [&] {
                    is_wanted = periods_in_digest(database_, start) == periods.size();
                    if (is_wanted)
                        visit(StoredDigest{whole, unpack, tables});
                }) &&
           is_wanted;
}

std::uint64_t Reader::digest_bytes() const {
    std::uint64_t bytes = 0;
    if (database_.version() >= 4)
        survives([&] { bytes = database_.integer("SELECT total(length(tables)) FROM digests"); });
    return bytes;
}

std::vector<Row> Reader::incidents_where(std::string_view condition, const auto&... values) const {
    std::vector<Row> incidents;
    const auto read_all = [&] {
        for (Statement rows = database_.query(
                 fmt::format("SELECT start, json FROM incidents WHERE {} ORDER BY start, id",
                             condition),
                 values...);
             rows.next();)
            read("incident", rows.integer(0),
                 [&] { incidents.push_back(checked_incident(rows.bytes(1))); });
    };
    if (has_incidents(database_) && !survives(read_all))
        warn(path() + " is damaged: its list of incidents cannot be read");
    return incidents;
}

/// `values` are the parameters of `condition`, followed by the most events to return.
std::vector<Event> Reader::events_where(std::string_view condition, const auto&... values) const {
    std::vector<Event> events;
    const auto read_all = [&] {
        for (Statement rows =
                 database_.query(fmt::format("SELECT time, kind, text, file FROM events WHERE {} "
                                             "ORDER BY time DESC, rowid DESC LIMIT ?",
                                             condition),
                                 values...);
             rows.next();)
            events.push_back(
                {time_from_stored(rows.integer(0)), rows.text(1), rows.text(2), rows.text(3)});
    };
    if (!survives(read_all))
        warn(path() + " is damaged: its list of events cannot be read");
    std::ranges::reverse(events);
    return events;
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
    return incidents_where("start < ? AND (end IS NULL OR end > ?)", stored_ceiling(range.until),
                           stored_ceiling(range.since));
}

std::vector<Row> Reader::incidents_since(Time start) const {
    return incidents_where("period >= ?", stored_time(start));
}

std::vector<Row> Reader::incidents(bool ended_too) const {
    return incidents_where(ended_too ? "true" : "end IS NULL");
}

std::uint64_t Reader::last_incident_id() const {
    std::int64_t last = 0;
    if (has_incidents(database_))
        for (const char* query : {"SELECT seq FROM sqlite_sequence WHERE name = 'incidents'",
                                  "SELECT max(id) FROM incidents"})
            survives([&] { last = std::max(last, database_.integer(query)); });
    return last;
}

std::vector<Event> Reader::events(TimeRange range, std::size_t limit) const {
    return events_where("time >= ? AND time < ?", stored_ceiling(range.since),
                        stored_ceiling(range.until), limit);
}

std::vector<Event> Reader::events_of(Time first, Time last, std::size_t limit) const {
    return events_where("start BETWEEN ? AND ?", stored_time(first), stored_time(last), limit);
}

} // namespace weir::history
