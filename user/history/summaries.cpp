#include "user/history/summaries.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/common/time.hpp"
#include "user/history/schema.hpp"
#include "user/history/set_aside.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::history {
namespace {

// Of each topic, once its hour or day is over.
constexpr int rows_kept = 200, alarms_kept = 1000;
constexpr std::int64_t spare_slots = 24; // Each step of the clock may begin one early.

/// The total under which a topic has its number of rows.
std::string count_name(Topic topic) {
    return fmt::format("rows of {}", static_cast<int>(topic));
}

std::set<Topic> topics_of_lists() {
    std::set topics{Topic::hosts_by_packets};
    for (const List* list : lists::catalogue())
        if (list->sums)
            topics.insert(topic_of(*list));
    return topics;
}

class SumAdder {
public:
    SumAdder(Sums& sums, Time start) : sums_(sums), start_(unix_seconds(start)) {}

    void operator()(Topic topic, std::string name, Counter traffic, std::string note = {}) const {
        Sum& sum = sums_[{topic, std::move(name)}];
        if (sum.periods++ == 0)
            sum.first = start_;
        sum.last = start_;
        sum.traffic += traffic;
        sum.note = std::move(note);
    }

private:
    Sums& sums_;
    std::int64_t start_;
};

void add_exact_sums(const SumAdder& add, const Report& report) {
    add(Topic::total, "all", report.totals.all);
    add(Topic::total, "dropped", {report.totals.dropped, 0});
    add(Topic::total, "milliseconds",
        {static_cast<std::uint64_t>(report.length / std::chrono::milliseconds(1)), 0});
    for (const SetReport& set : report.sets)
        for (const LineReport& line : set.lines)
            add(Topic::line, set.name + "." + line.label, line.traffic);
}

void add_alarm_sums(const SumAdder& add, const Report& report) {
    for (const Row& row : report.rows("suspects"))
        add(Topic::suspect, row.suspect().short_text() + " " + row.text("kind"),
            {row.count("count"), 0}, row.text("evidence"));
    for (const Row& row : report.rows("worm_hosts"))
        add(Topic::worm, row.name(), {row.count("syns"), 0},
            fmt::format("({}) {}", row.text("flags"), port_signature(row.get<Signature>("ports"))));
}

constexpr std::array sums_versions{R"(
CREATE TABLE marks (name TEXT PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE lines (
    section INTEGER, graph TEXT, label TEXT,
    measure INTEGER, expression TEXT, graph_place INTEGER, place INTEGER, seen INTEGER,
    PRIMARY KEY (section, graph, label)
) WITHOUT ROWID;
CREATE TABLE slots (
    length INTEGER, start INTEGER,
    packets INTEGER, bytes INTEGER, suspects INTEGER, worm_hosts INTEGER, trimmed INTEGER,
    PRIMARY KEY (length, start)
) WITHOUT ROWID;
CREATE TABLE sums (
    length INTEGER, start INTEGER, topic INTEGER, name TEXT,
    packets INTEGER, bytes INTEGER, periods INTEGER, first INTEGER, last INTEGER, note TEXT,
    PRIMARY KEY (length, start, topic, name)
) WITHOUT ROWID;
)",
                                   R"(
ALTER TABLE sums ADD COLUMN error INTEGER;
CREATE TABLE logbook (
    type INTEGER, key TEXT,
    start INTEGER, end INTEGER, open INTEGER, kind TEXT, subject TEXT, text TEXT, file TEXT, count INTEGER,
    PRIMARY KEY (type, key)
);
CREATE INDEX logbook_by_end ON logbook (end);
)"};

constexpr Schema sums_schema{.application_id = 0x77656962, .versions = sums_versions};

Database open_sums(const std::string& path) {
    constexpr std::uint64_t empty_bytes = 128 << 10; // With SQLite's log and its index.
    if (size_on_disk(path) == 0)
        require_room(path, DiskUse::report, empty_bytes);
    try {
        Database database = Database::open_to_write(path, sums_schema);
        database.verify();
        return database;
    } catch (const DamagedError& damage) {
        log_line(fmt::format("{}; it is set aside as {}", damage.what(), set_aside(path)));
        return Database::open_to_write(path, sums_schema);
    }
}

std::uint64_t count_at(const Statement& row, int column) {
    return static_cast<std::uint64_t>(row.integer(column));
}

std::vector<NamedSum> named_sums(Statement rows) {
    std::vector<NamedSum> sums;
    while (rows.next())
        sums.push_back({rows.text(0),
                        {{count_at(rows, 1), count_at(rows, 2)},
                         count_at(rows, 3),
                         rows.integer(4),
                         rows.integer(5),
                         rows.text(6),
                         rows.integer(7) >= 0 ? std::optional(count_at(rows, 7)) : std::nullopt}});
    return sums;
}

} // namespace

std::string port_signature(Signature ports) {
    std::ranges::sort(ports, {}, &SampledPort::port);
    std::uint64_t sampled = 0;
    for (const SampledPort& port : ports)
        sampled += port.packets;
    std::string signature;
    for (const SampledPort& port : ports)
        signature +=
            fmt::format("[{},{}]", port.port, sampled == 0 ? 0 : 100 * port.packets / sampled);
    return signature;
}

SumStore::SumStore(const std::string& path) : database_(open_sums(path)) {
    leave_reserve();
}

void SumStore::leave_reserve() {
    database_.limit_growth(Disk(database_.path()).spare(DiskUse::report));
}

Time SumStore::mark(std::string_view name) const {
    Statement row = database_.query("SELECT time FROM marks WHERE name = ?", name);
    return row.next() ? time_from_stored(row.integer(0)) : Time::min();
}

void SumStore::set_mark(std::string_view name, Time time) {
    database_.query("REPLACE INTO marks VALUES (?, ?)", name, stored_time(time)).run();
}

void SumStore::add_sums(const Report& report) {
    for (const std::int64_t length : {hour_seconds, day_seconds}) {
        const SumAdder add(sums_[interval_of({report.start, report.length}, length)], report.start);
        add_exact_sums(add, report);
        add_alarm_sums(add, report);
    }
}

Duration SumStore::measured(Interval slot) const {
    std::uint64_t sum = stored_total(slot, "milliseconds");
    if (const auto added = sums_.find(slot); added != sums_.end())
        sum += added->second.at({Topic::total, "milliseconds"}).traffic.packets;
    return std::chrono::milliseconds(sum);
}

std::uint64_t SumStore::stored_total(Interval slot, std::string_view name) const {
    return database_.integer(
        "SELECT packets FROM sums WHERE length = ? AND start = ? AND topic = ? AND name = ?",
        slot.length, slot.start, static_cast<int>(Topic::total), name);
}

void SumStore::add_lists(Interval slot, const Digest& digest, bool is_whole) {
    Sums& sums = sums_[slot];
    const auto add = [&](Topic topic, const Ranking& ranking) {
        for (const Row& row : ranking.rows) {
            Sum& sum = sums[{topic, row.name()}];
            sum.traffic += row.traffic();
            sum.error = is_whole ? std::optional(row.error) : std::nullopt;
        }
        if (is_whole)
            sums[{Topic::total, count_name(topic)}].traffic.packets += ranking.count;
    };
    for (const List* list : lists::catalogue())
        if (list->sums)
            add(topic_of(*list), digest.ranking(*list, rows_kept));
    add(Topic::hosts_by_packets, digest.ranking(*lists::find("hosts"), rows_kept, Unit::packets));
    if (is_whole)
        replaced_.insert(slot);
}

void SumStore::commit(Time read, Time shown) {
    leave_reserve(); // New baselines may have taken some of the room.
    database_.transaction([&] {
        for (const auto& [slot, sums] : sums_)
            save_sums(slot, sums);
        trim_slots(unix_seconds(shown));
        forget_old(unix_seconds(shown));
        set_mark("read", read);
        set_mark("shown", shown);
    });
    sums_.clear();
    replaced_.clear();
}

void SumStore::save_sums(Interval slot, const Sums& sums) {
    if (replaced_.contains(slot))
        for (const Topic topic : topics_of_lists())
            database_
                .query("DELETE FROM sums WHERE length = ? AND start = ? AND (topic = ? OR topic = "
                       "? AND name = ?)",
                       slot.length, slot.start, static_cast<int>(topic),
                       static_cast<int>(Topic::total), count_name(topic))
                .run();
    else
        database_
            .query("UPDATE sums SET error = NULL WHERE length = ? AND start = ?", slot.length,
                   slot.start)
            .run();
    Statement save = database_.query(
        "INSERT INTO sums VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, nullif(?11, -1)) ON "
        "CONFLICT DO UPDATE "
        "SET packets = packets + ?5, bytes = bytes + ?6, periods = periods + ?7, last = ?9, "
        "note = ?10");
    for (const auto& [key, sum] : sums)
        save.with(slot.length, slot.start, static_cast<int>(key.first), key.second,
                  sum.traffic.packets, sum.traffic.bytes, sum.periods, sum.first, sum.last,
                  sum.note, sum.error.value_or(-1))
            .run();
    database_
        .query("REPLACE INTO slots SELECT length, start, packets, bytes, "
               "(SELECT count(*) FROM sums WHERE length = ?1 AND start = ?2 AND topic = ?4), "
               "(SELECT count(*) FROM sums WHERE length = ?1 AND start = ?2 AND topic = ?5), 0 "
               "FROM sums WHERE length = ?1 AND start = ?2 AND topic = ?3 AND name = 'all'",
               slot.length, slot.start, static_cast<int>(Topic::total),
               static_cast<int>(Topic::suspect), static_cast<int>(Topic::worm))
        .run();
}

void SumStore::trim_slots(std::int64_t now) {
    Statement trim = database_.query(
        "DELETE FROM sums WHERE length = ?1 AND start = ?2 AND (topic, name) IN (SELECT topic, "
        "name "
        "FROM (SELECT topic, name, row_number() OVER (PARTITION BY topic ORDER BY bytes DESC, "
        "packets DESC, name) AS place FROM sums WHERE length = ?1 AND start = ?2) WHERE place > "
        "iif(topic IN (?4, ?5), ?6, ?3))");
    for (Statement over = database_.query(
             "SELECT length, start FROM slots WHERE NOT trimmed AND start + length <= ?", now);
         over.next();)
        trim.with(over.integer(0), over.integer(1), rows_kept, static_cast<int>(Topic::suspect),
                  static_cast<int>(Topic::worm), alarms_kept)
            .run();
    database_.query("UPDATE slots SET trimmed = 1 WHERE NOT trimmed AND start + length <= ?", now)
        .run();
}

void SumStore::forget_old(std::int64_t now) {
    forget_slots(hour_seconds, hours_kept, now);
    const std::int64_t first_day = forget_slots(day_seconds, days_kept, now);
    database_.query("DELETE FROM lines WHERE seen < ?", first_day * 1000).run();
}

/// Goes by how many later slots there are, which a wrong date cannot add to. Returns the time
/// before which nothing is left.
std::int64_t SumStore::forget_slots(std::int64_t length, std::int64_t kept, std::int64_t now) {
    const std::int64_t first = database_.integer("SELECT start FROM slots WHERE length = ? AND "
                                                 "start <= ? ORDER BY start DESC LIMIT 1 OFFSET ?",
                                                 length, now, kept / length + spare_slots);
    for (const char* table : {"slots", "sums"})
        database_
            .query(fmt::format("DELETE FROM {} WHERE length = ? AND start < ?", table), length,
                   first)
            .run();
    return first;
}

std::map<Interval, IntervalOverview> SumStore::slots(Time present) const {
    std::map<Interval, IntervalOverview> slots;
    for (Statement rows =
             database_.query("SELECT length, start, packets, bytes, suspects, worm_hosts FROM "
                             "slots WHERE start <= ?1 AND start >= ?1 - iif(length = ?2, ?3, ?4)",
                             unix_seconds(present), hour_seconds, hours_kept, days_kept);
         rows.next();)
        slots[{rows.integer(0), rows.integer(1)}] = {
            {count_at(rows, 2), count_at(rows, 3)}, count_at(rows, 4), count_at(rows, 5)};
    return slots;
}

std::vector<NamedSum> SumStore::sums(Interval slot, Topic topic, std::size_t limit) const {
    return named_sums(database_.query(
        "SELECT name, packets, bytes, periods, first, last, note, ifnull(error, -1) FROM sums "
        "WHERE length = ? AND "
        "start = ? AND topic = ? ORDER BY iif(?, 0, bytes) DESC, packets DESC, name LIMIT ?",
        slot.length, slot.start, static_cast<int>(topic), topic == Topic::hosts_by_packets, limit));
}

std::uint64_t SumStore::count(Interval slot, Topic topic) const {
    return std::max<std::uint64_t>(
        stored_total(slot, count_name(topic)),
        database_.integer("SELECT count(*) FROM sums WHERE length = ? AND start = ? AND topic = ?",
                          slot.length, slot.start, static_cast<int>(topic)));
}

std::vector<NamedSum> SumStore::sums_since(std::int64_t since, Topic topic,
                                           std::size_t limit) const {
    return named_sums(database_.query(
        "SELECT name, sum(packets), sum(bytes), sum(periods), min(first), max(last), latest_note, "
        "-1 "
        "FROM (SELECT sums.*, first_value(note) OVER (PARTITION BY name ORDER BY start DESC) AS "
        "latest_note FROM slots CROSS JOIN sums USING (length, start) WHERE length = ? AND "
        "start >= ? AND topic = ?) GROUP BY name ORDER BY 2 DESC, name LIMIT ?",
        day_seconds, since, static_cast<int>(topic), limit));
}

} // namespace weir::history
