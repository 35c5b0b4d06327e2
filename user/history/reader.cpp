#include "user/history/reader.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include "user/history/host_index.hpp"
#include "user/history/schema.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/output.hpp"

namespace weir::history {
namespace {

constexpr std::int64_t greatest_zlib_ratio = 1032;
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

/// From the columns start, size and json.
Report stored_report(const Database& database, const Statement& row) {
    const std::string_view packed = row.bytes(2);
    const std::int64_t most = std::ssize(packed) * greatest_zlib_ratio;
    uLongf size = std::clamp<std::int64_t>(row.integer(1), 0, most);
    std::string json(size, '\0');
    if (uncompress(reinterpret_cast<Bytef*>(json.data()), &size,
                   reinterpret_cast<const Bytef*>(packed.data()), packed.size()) != Z_OK)
        throw DamagedError(fmt::format("{} is damaged: the report of {} cannot be read",
                                       database.path(),
                                       iso_time(time_from_stored(row.integer(0)))));
    return output::parse_json_report(json);
}

std::optional<Report> readable_report(const Database& database, const Statement& row,
                                      const Reader::Warn& warn) {
    try {
        return stored_report(database, row);
    } catch (const DamagedError& damage) {
        if (!warn)
            throw;
        warn(damage.what());
        return std::nullopt;
    }
}

std::optional<Report> first_report(const Database& database, Statement rows) {
    return rows.next() ? std::optional(stored_report(database, rows)) : std::nullopt;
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
    return first_report(*database_, database_->query("SELECT start, size, json FROM reports "
                                                     "WHERE start < ? ORDER BY start DESC LIMIT 1",
                                                     stored_ceiling(time)));
}

std::optional<Report> Reader::after(Time time) const {
    return first_report(*database_, database_->query("SELECT start, size, json FROM reports "
                                                     "WHERE start > ? ORDER BY start LIMIT 1",
                                                     stored_time(time)));
}

std::optional<Report> Reader::at(Time start, const Warn& warn) const {
    Statement row = database_->query("SELECT start, size, json FROM reports WHERE start = ?",
                                     stored_time(start));
    return row.next() ? readable_report(*database_, row, warn) : std::nullopt;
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

void Reader::each_report(TimeRange range, const Visitor& visit, const Warn& warn) const {
    each_report_where("start >= ? AND start < ?", range, visit, warn);
}

void Reader::each_eventful_report(TimeRange range, const Visitor& visit, const Warn& warn) const {
    each_report_where("start = (SELECT min(start) FROM events WHERE start >= ? AND start < ?)",
                      range, visit, warn);
}

void Reader::each_report_where(std::string_view condition, TimeRange range, const Visitor& visit,
                               const Warn& warn) const {
    const auto query = [&](std::int64_t from, std::int64_t until) {
        return database_->query(
            fmt::format("SELECT start, size, json FROM reports WHERE {} ORDER BY start", condition),
            from, until);
    };
    const auto decode = [&](const Statement& row) {
        return readable_report(*database_, row, warn);
    };
    visit_in_batches(*database_, range, 1, query, decode, visit);
}

void Reader::each_host_report(TimeRange range, const Address& host, const Visitor& visit) const {
    const auto query = [&](std::int64_t from, std::int64_t until) {
        // CROSS JOIN fixes the order: one seek in `hosts` for each period.
        return database_->query(
            fmt::format("SELECT p.start, p.length, p.heading, h.rows, {} FROM periods p "
                        "CROSS JOIN hosts h ON h.start = +p.start AND h.host = ?3 "
                        "WHERE p.start >= ?1 AND p.start < ?2 ORDER BY p.start",
                        layout_column()),
            from, until, stored_host(host));
    };
    const auto decode = [&](const Statement& row) {
        Report report = decode_host_report(static_cast<Layout>(row.integer(4)), row.bytes(2), host,
                                           row.bytes(3));
        report.start = time_from_stored(row.integer(0));
        report.length = std::chrono::milliseconds(row.integer(1));
        return report;
    };
    visit_in_batches(*database_, range, host_reports_in_batch, query, decode, visit);
}

const char* Reader::layout_column() const {
    return database_->version() >= 2 ? "layout" : "1";
}

std::optional<Report> Reader::incident_report(TimeRange range) const {
    std::optional<Report> sum;
    for (Statement rows =
             database_->query(fmt::format("SELECT start, length, heading, {} FROM periods "
                                          "WHERE start >= ? AND start < ? ORDER BY start",
                                          layout_column()),
                              first_start(*database_, range.since), stored_ceiling(range.until));
         rows.next();) {
        const Report period =
            decode_host_report(static_cast<Layout>(rows.integer(3)), rows.bytes(2), {}, {});
        if (!sum)
            sum = {.sysname = period.sysname, .start = time_from_stored(rows.integer(0))};
        sum->length = time_from_stored(rows.integer(0) + rows.integer(1)) - sum->start;
        sum->totals += period.totals;
        for (const SourceCounts& source : period.sources)
            add_source(sum->sources, source);
    }

    std::vector<Row> incidents =
        incidents_where(*database_, "start < ? AND (end IS NULL OR end > ?)",
                        stored_ceiling(range.until), stored_ceiling(range.since));
    if (!sum && !incidents.empty())
        sum = {.start = incidents.front().get<Moment>("start").value_or(Time())};
    if (sum)
        sum->lists.push_back({lists::find("incidents"), incidents.size(), std::move(incidents)});
    return sum;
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
    Statement rows =
        database_->query("SELECT time, kind, text, file FROM events WHERE time >= ? AND time < ? "
                         "ORDER BY time DESC, rowid DESC LIMIT ?",
                         stored_ceiling(range.since), stored_ceiling(range.until), limit);
    std::vector<Event> events;
    while (rows.next())
        events.push_back(
            {time_from_stored(rows.integer(0)), rows.text(1), rows.text(2), rows.text(3)});
    std::ranges::reverse(events);
    return events;
}

} // namespace weir::history
