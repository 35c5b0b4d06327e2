#include "user/web/log.hpp"

#include <fmt/format.h>

namespace weir::web {
namespace {

using Type = LogEntry::Type;

/// A capture goes by its name: the sensor's folders mean nothing where the pages are read.
std::string file_name(const std::string& path) {
    return path.substr(path.rfind('/') + 1);
}

/// Orders the entries of one kind. Of two events, one with a capture wins, or else the later.
auto size_of(const LogEntry& entry) {
    return std::tuple(entry.packets, entry.end - entry.start, !entry.file.empty(), entry.start);
}

void sort_by_time(Log& log) {
    std::ranges::stable_sort(log, {}, [](const LogEntry& entry) {
        return std::tie(entry.start, entry.type, entry.incident_id);
    });
}

} // namespace

LogEntry entry_for(const Row& incident) {
    std::string text = incident.text("evidence");
    if (const Peak& peak = incident.get<Peak>("peak"); peak != Peak{}) // An outage has none.
        text += "; at up to " + peak.text();
    if (incident.count("blocked") > 0)
        text += "; " + blocked_text(incident.count("blocked"));
    if (const FloodFilter& filter = incident.get<FloodFilter>("filter"); !filter.pcap.empty())
        text += "; filter: " + filter.pcap;
    for (const Unfiltered& each : incident.get<std::vector<Unfiltered>>("unfiltered"))
        text += "; " + each.text();
    const Time start = incident.get<Moment>("start").value_or(Time());
    return {.type = Type::incident,
            .start = unix_seconds(start),
            .end = unix_seconds(incident.get<Moment>("latest").value_or(start)),
            .is_open = !incident.get<Moment>("end"),
            .kind = incident.text("kind"),
            .subject = incident.suspect().text(),
            .text = std::move(text),
            .file = file_name(incident.text("file")),
            .incident_id = incident.count("id"),
            .hosts = {incident.suspect()},
            .packets = incident.count("packets")};
}

LogEntry entry_for(const Event& event) {
    LogEntry entry{.type = event.kind == "trigger" ? Type::trigger : Type::event,
                   .start = unix_seconds(event.time),
                   .end = unix_seconds(event.time),
                   .kind = event.kind,
                   .subject = event.trigger,
                   .text = event.text,
                   .file = file_name(event.file)};
    if (entry.type == Type::trigger) // The hosts of an incident's events are in its own entry.
        for (const std::vector<Network>* hosts : {&event.blame.culprits, &event.blame.victims})
            entry.hosts.insert(entry.hosts.end(), hosts->begin(), hosts->end());
    if (entry.text.ends_with(event.file))
        entry.text.resize(entry.text.size() - event.file.size());
    else if (const std::size_t at = entry.text.find(event.file); at != std::string::npos)
        entry.text.replace(at, event.file.size(), std::exchange(entry.file, {}));
    return entry;
}

LogReader::LogReader(const history::Reader& history, history::TimeRange range,
                     std::optional<Gap> since_then)
    : history_(history) {
    const auto add = [&](Type type, Time start, Duration length, std::uint64_t packets = 0) {
        losses_.push_back({.type = type,
                           .start = unix_seconds(start + history::period_slack),
                           .end = unix_seconds(start + length + history::period_slack),
                           .kind = mark_of(type),
                           .packets = packets});
    };
    const std::vector<history::Period> periods = history.periods(range, true);
    for (const history::Period& period : periods)
        if (period.dropped > 0)
            add(Type::drops, period.start, period.length, period.dropped);
    for (const Gap& gap : history::gaps_between(periods))
        add(Type::gap, gap.start, gap.length);
    if (since_then) {
        add(Type::gap, since_then->start, since_then->length);
        losses_.back().is_open = true;
    }
}

Log LogReader::between(std::int64_t since, std::int64_t until) const {
    const auto is_wanted = [&](const LogEntry& entry) {
        return entry.start < until && (entry.end > since || entry.start >= since);
    };
    Log log;
    for (const LogEntry& loss : losses_) {
        if (!is_wanted(loss))
            continue;
        if (loss.type == Type::drops && !log.empty() && log.back().end >= loss.start) {
            log.back().end = loss.end;
            log.back().packets += loss.packets;
        } else {
            log.push_back(loss);
        }
    }
    const Time first{std::chrono::seconds(since)}, end{std::chrono::seconds(until)};
    for (const Row& incident : history_.incidents({first - history::period_slack, end}))
        if (LogEntry entry = entry_for(incident); is_wanted(entry))
            log.push_back(std::move(entry));
    for (const Event& event : history_.events({first, end}, INT64_MAX))
        log.push_back(entry_for(event));
    sort_by_time(log);
    return log;
}

Log without_repeats(const Log& log) {
    Log kept;
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    for (const LogEntry& entry : log) {
        if (entry.subject.empty() || entry.is_open ||
            places.try_emplace({entry.kind, entry.subject}, kept.size()).second) {
            kept.push_back(entry);
            continue;
        }
        LogEntry& largest = kept[places[{entry.kind, entry.subject}]];
        const std::size_t repeats = largest.repeats + 1;
        if (size_of(entry) >= size_of(largest))
            largest = entry;
        largest.repeats = repeats;
    }
    return kept;
}

Log most_notable(const Log& log, std::size_t most, const std::vector<Network>& home) {
    const auto weight = [&](const LogEntry* entry) {
        return std::pair(entry->type == Type::incident &&
                             within(home, entry->hosts.front().address),
                         size_of(*entry));
    };
    std::vector<const LogEntry*> ranked;
    for (const LogEntry& entry : log)
        ranked.push_back(&entry);
    std::ranges::stable_sort(ranked, std::greater{}, weight);

    std::map<std::string, std::size_t> turns;
    std::multimap<std::size_t, const LogEntry*> by_turn;
    for (const LogEntry* entry : ranked)
        by_turn.emplace(turns[entry->kind]++, entry);

    std::map<Type, std::size_t> taken;
    std::set<const LogEntry*> chosen; // In the order of the log.
    for (const auto& [turn, entry] : by_turn)
        if (++taken[entry->type] <= most || turn == 0)
            chosen.insert(entry);
    Log shown;
    for (const LogEntry* entry : chosen)
        shown.push_back(*entry);
    sort_by_time(shown);
    return shown;
}

} // namespace weir::web
