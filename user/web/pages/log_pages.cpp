// What happened, and when.
#include <algorithm>

#include "user/common/text.hpp"
#include "user/detect/kinds.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

using Type = LogEntry::Type;

constexpr std::size_t of_each_type_in_front = 4, of_each_type_in_slot = 30, of_each_type = 300;

std::string lasting(std::int64_t seconds) {
    return seconds < 120 ? fmt::format("{} s", seconds)
                         : rough_duration(std::chrono::seconds(seconds));
}

Html description(const PageData& data, const LogEntry& entry) {
    const std::string length = lasting(entry.end - entry.start);
    switch (entry.type) {
    case Type::incident:
        return html("<b>{}</b> {} {}: {}", with_host_links(entry.subject),
                    entry.is_open ? "still open after" : "for", length,
                    with_host_links(entry.text));
    case Type::drops:
        return html("{} packets were lost within {}, before weir could count them",
                    grouped(entry.count), length);
    case Type::gap:
        return html("Nothing was counted for {}, until {}", length,
                    time_link(data.slots, entry.end));
    case Type::trigger:
    case Type::event:
        break;
    }
    return with_host_links(entry.text);
}

std::size_t count_of(std::span<const LogEntry> entries, Type type) {
    return std::ranges::count(entries, type, &LogEntry::type);
}

/// That many of each type, so that a night of scans hides no trigger and no gap. Floods, captures
/// and long gaps come before the rest, and then the later before the earlier. Oldest first.
std::vector<LogEntry> weightiest(std::vector<LogEntry> entries, std::size_t most) {
    const auto weight = [](const LogEntry& entry) {
        return std::tuple(entry.kind == detect::flood_target.name, !entry.file.empty(), entry.count,
                          entry.type == Type::gap ? entry.end - entry.start : 0, entry.start);
    };
    std::ranges::stable_sort(entries, std::greater{}, weight);
    std::map<Type, std::size_t> taken;
    for (LogEntry& entry : std::exchange(entries, {}))
        if (++taken[entry.type] <= most)
            entries.push_back(std::move(entry));
    std::ranges::stable_sort(
        entries, {}, [](const LogEntry& entry) { return std::pair(entry.start, entry.type); });
    return entries;
}

/// The last entry about each trigger or suspect stands for the earlier ones.
std::vector<LogEntry> without_repeats(std::span<const LogEntry> entries) {
    std::vector<LogEntry> kept;
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    for (const LogEntry& entry : entries) {
        const auto [place, is_new] = places.try_emplace({entry.kind, entry.subject}, kept.size());
        if (is_new || entry.subject.empty()) {
            kept.push_back(entry);
        } else {
            const std::size_t repeats = kept[place->second].repeats + 1;
            (kept[place->second] = entry).repeats = repeats;
        }
    }
    return kept;
}

Html part_note(std::size_t shown, std::size_t all, std::string_view rest) {
    return shown < all
               ? remark(fmt::format("These are {} of {}. {}", grouped(shown), grouped(all), rest))
               : Html{};
}

/// The sensor follows only so many incidents at once.
bool has_omissions(std::span<const LogEntry> entries) {
    return std::ranges::count(entries, "omitted", &LogEntry::kind) > 0;
}

Html omission_note(std::span<const LogEntry> entries) {
    return has_omissions(entries) ? remark("There were more suspects than incidents can be kept "
                                           "for. Each hour's page lists the suspects.")
                                  : Html{};
}

Html day_tiles(std::span<const LogEntry> day, std::int64_t since) {
    std::uint64_t dropped = 0;
    std::int64_t missing = 0;
    for (const LogEntry& entry : day) {
        dropped += entry.count;
        missing += entry.type == Type::gap ? entry.end - std::max(entry.start, since) : 0;
    }
    const auto counted = [&](std::string_view name, Type type, const std::string& value) {
        return tile(name, value, "events.html", count_of(day, type) > 0 ? mark_of(type) : "");
    };
    return html("<div class=\"tiles four\">{}{}{}{}</div>\n",
                counted("Incidents", Type::incident,
                        grouped(count_of(day, Type::incident)) + (has_omissions(day) ? "+" : "")),
                counted("Triggers", Type::trigger, grouped(count_of(day, Type::trigger))),
                counted("Drops", Type::drops, si_number(static_cast<double>(dropped))),
                counted("Gaps", Type::gap, missing > 0 ? lasting(missing) : "0"));
}

std::vector<LogEntry> alarms_among(std::vector<LogEntry> entries) {
    std::erase_if(entries, [](const LogEntry& entry) { return entry.type == Type::event; });
    return entries;
}

} // namespace

Html log_table(const PageData& data, std::span<const LogEntry> entries, std::string_view if_empty) {
    HtmlTable table({"Time", "Kind", "What"}, "log");
    for (const LogEntry& entry : entries) {
        Html what = description(data, entry);
        if (!entry.file.empty())
            what += html("{}<code>{}</code>",
                         entry.type == Type::incident ? "; packets are in " : " ", entry.file);
        if (entry.repeats > 0)
            what += html(" <b>and {} more like it</b>", grouped(entry.repeats));
        table.add(time_link(data.slots, entry.start, "%a %F %T"),
                  html(R"(<span class="kind {}">{}</span>)", mark_of(entry.type), entry.kind),
                  what);
    }
    return table.finish(if_empty);
}

Html last_day(const PageData& data) {
    const std::int64_t since = data.end - day_seconds;
    const std::vector<LogEntry> day = data.logbook.between(since, data.end + 1),
                                alarms = alarms_among(day);
    const std::vector<LogEntry> distinct = without_repeats(alarms);
    std::vector<LogEntry> shown = weightiest(distinct, of_each_type_in_front);
    std::ranges::reverse(shown);
    Html body = log_table(data, shown, "No incident, trigger, drop or gap.");
    body += part_note(shown.size(), distinct.size(), "Events has more, as has each hour's page.");
    body += omission_note(day);
    return html("<h2>The last day</h2>\n{}<article class=\"card\">{}</article>\n",
                day_tiles(day, since), body);
}

Html slot_log(const PageData& data, history::Interval slot) {
    std::vector<LogEntry> all = data.logbook.between(slot.start, slot.end());
    // These mark the ends of incidents, which an earlier release did not keep.
    if (count_of(all, Type::incident) > 0)
        std::erase_if(all, [](auto& entry) { return event_kind(entry.kind).of_incident; });
    if (all.size() > of_each_type_in_slot)
        all = without_repeats(all);
    const std::vector<LogEntry> shown = weightiest(all, of_each_type_in_slot);
    return card("Events and captures",
                html("{}{}", log_table(data, shown, "None."),
                     part_note(shown.size(), all.size(),
                               "weir dump --list incidents or --list events has all.")));
}

Html events_page(const PageData& data) {
    const std::vector<LogEntry> alarms = alarms_among(data.week);
    std::vector<LogEntry> shown = weightiest(alarms, of_each_type), events;
    std::ranges::reverse(shown);
    Html page = card("Incidents, triggers, drops and gaps of the week",
                     html("{}{}{}", log_table(data, shown, "None."),
                          part_note(shown.size(), alarms.size(), "Each hour's page has its own."),
                          omission_note(data.week)));

    for (auto event = data.events.rbegin(); event != data.events.rend(); ++event)
        events.push_back(entry_for(*event));
    Html body = log_table(data, events, "The history holds no event.");
    if (events.size() == events_shown)
        body +=
            remark(fmt::format("The latest {}; weir dump --since has all.", grouped(events_shown)));
    return page += card("The sensor's events, newest first", body);
}

} // namespace weir::web
