#include "user/web/logbook.hpp"

#include <fmt/format.h>

namespace weir::web {
namespace {

using Type = LogEntry::Type;

std::int64_t nearest(Time time) {
    return unix_seconds(time + history::period_slack);
}

/// A capture goes by its name: the sensor's folders mean nothing where the pages are read.
std::string file_name(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

LogEntry entry_for(const Row& incident) {
    std::string text = fmt::format("{}; at up to {}", incident.text("evidence"),
                                   incident.get<Peak>("peak").text());
    if (const FloodFilter& filter = incident.get<FloodFilter>("filter"); !filter.pcap.empty())
        text += "; filter: " + filter.pcap;
    for (const Unfiltered& each : incident.get<std::vector<Unfiltered>>("unfiltered"))
        text += "; " + each.text();
    const Time start = incident.get<Moment>("start").value_or(Time());
    return {Type::incident,
            unix_seconds(start),
            unix_seconds(incident.get<Moment>("latest").value_or(start)),
            !incident.get<Moment>("end"),
            incident.text("kind"),
            incident.suspect().short_text(),
            std::move(text),
            file_name(incident.text("file"))};
}

} // namespace

LogEntry entry_for(const Event& event) {
    const std::int64_t time = unix_seconds(event.time);
    LogEntry entry{event.kind == "trigger" ? Type::trigger : Type::event, time, time};
    entry.kind = event.kind;
    entry.text = event.text;
    entry.file = file_name(event.file);
    if (!event.file.empty() && entry.text.ends_with(event.file))
        entry.text.resize(entry.text.size() - event.file.size());
    else if (const std::size_t at = entry.text.find(event.file); at != std::string::npos)
        entry.text.replace(at, event.file.size(), std::exchange(entry.file, {}));
    if (event.kind == "capture") // "NAME-TIME.pcap"
        entry.subject = file_name(event.file.substr(0, event.file.rfind('-')));
    // "NAME trigger on, ..." and "NAME trigger off, ..."
    if (const std::size_t end = event.text.find(" trigger "); end != std::string::npos)
        entry.subject = event.text.substr(0, end);
    return entry;
}

std::vector<LogEntry> Logbook::update(const history::Reader& history, Time earliest, Time present) {
    const Time first_new = std::min(earliest, sums_.mark("logged"));
    // From the period before, since a gap may begin with its end.
    const Time since = history.before(first_new).value_or(Report{.start = first_new}).start;
    history::Database& database = sums_.database();
    std::vector<LogEntry> changed;
    database.transaction([&] {
        copy_periods(history, {since, present + Duration(1)});
        for (const Event& event : history.events_of(since, present, INT64_MAX))
            put(iso_time(event.time) + event.text, entry_for(event));
        changed = copy_incidents(history, since);

        forget_old();
        sums_.set_mark("logged", present);
    });
    return changed;
}

void Logbook::copy_periods(const history::Reader& history, history::TimeRange range) {
    std::vector<history::Period> periods;
    history.each_heading(range, [&](const Report& report) {
        if (!is_undated(report))
            periods.push_back({report.start, report.length});
        if (report.totals.dropped > 0)
            put(iso_time(report.start), {.type = Type::drops,
                                         .start = nearest(report.start),
                                         .end = nearest(report.start + report.length),
                                         .kind = "drops",
                                         .count = report.totals.dropped});
    });
    if (!periods.empty()) // A file that is read later may fill a gap.
        sums_.database()
            .query("DELETE FROM logbook WHERE type = ? AND end > ?", static_cast<int>(Type::gap),
                   nearest(periods.front().end()))
            .run();
    for (const Gap& gap : history::gaps_between(periods))
        put(iso_time(gap.start), {.type = Type::gap,
                                  .start = nearest(gap.start),
                                  .end = nearest(gap.start + gap.length),
                                  .kind = "gap"});
}

std::vector<LogEntry> Logbook::copy_incidents(const history::Reader& history, Time since) {
    const history::Database& database = sums_.database();
    std::vector<LogEntry> changed;
    for (const Row& incident : history.incidents_since(since)) {
        const LogEntry entry = entry_for(incident);
        const std::string key = fmt::format("{} {}", incident.count("id"), entry.subject);
        if (database.integer("SELECT count(*) FROM logbook WHERE type = ? AND key = ? AND open = ?",
                             static_cast<int>(entry.type), key, entry.is_open) == 0)
            changed.push_back(entry);
        put(key, entry);
    }
    return changed;
}

// An entry goes with the page of its day, or if it is one of very many, with that of its hour.
void Logbook::forget_old() {
    const auto forget = [&](std::int64_t length, std::string_view condition) {
        sums_.database()
            .query(
                fmt::format("DELETE FROM logbook WHERE end < (SELECT min(start) FROM slots WHERE "
                            "length = ?) AND {}",
                            condition),
                length)
            .run();
    };
    forget(day_seconds, "true");
    forget(hour_seconds, fmt::format("type = {}", static_cast<int>(Type::drops)));
    for (const EventKind& kind : event_kinds)
        if (kind.of_incident)
            forget(hour_seconds, fmt::format("kind = '{}'", kind.name));
}

void Logbook::put(const std::string& key, const LogEntry& entry) {
    sums_.database()
        .query("REPLACE INTO logbook VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               static_cast<int>(entry.type), key, entry.start, entry.end, entry.is_open, entry.kind,
               entry.subject, entry.text, entry.file, entry.count)
        .run();
}

std::vector<LogEntry> Logbook::between(std::int64_t since, std::int64_t until) const {
    std::vector<LogEntry> entries;
    std::optional<std::size_t> drops;
    for (history::Statement row = sums_.database().query(
             "SELECT type, start, end, open, kind, subject, text, file, count FROM logbook WHERE "
             "end >= ?1 "
             "AND start < ?2 AND (end > ?1 OR start = end) ORDER BY start, type, key",
             since, until);
         row.next();) {
        LogEntry entry{static_cast<Type>(row.integer(0)),
                       row.integer(1),
                       row.integer(2),
                       row.integer(3) != 0,
                       row.text(4),
                       row.text(5),
                       row.text(6),
                       row.text(7),
                       static_cast<std::uint64_t>(row.integer(8))};
        if (entry.type == Type::drops && drops && entries[*drops].end >= entry.start) {
            entries[*drops].end = entry.end;
            entries[*drops].count += entry.count;
            continue;
        }
        if (entry.type == Type::drops)
            drops = entries.size();
        entries.push_back(std::move(entry));
    }
    return entries;
}

} // namespace weir::web
