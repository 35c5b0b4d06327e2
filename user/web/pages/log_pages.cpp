// What happened, and when.
#include <algorithm>

#include "user/common/text.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

using Type = LogEntry::Type;

constexpr std::size_t of_each_type_in_front = 4, of_each_type_in_slot = 30, of_each_type = 300;
constexpr std::size_t of_each_type_for_host = 10, events_shown = 1000;

std::string lasting(std::int64_t seconds) {
    return seconds < 120 ? fmt::format("{} s", seconds)
                         : rough_duration(std::chrono::seconds(seconds));
}

Html description(const PageData& data, const LogEntry& entry) {
    const std::string length = lasting(entry.end - entry.start);
    switch (entry.type) {
    case Type::incident:
        return html("<b>{}</b> {} {}: {}", with_host_links(entry.hosts.front().short_text()),
                    entry.is_open ? "still open after" : "for", length,
                    with_host_links(entry.text));
    case Type::drops:
        return html("{} packets were lost within {}, before weir could count them",
                    grouped(entry.packets), length);
    case Type::gap:
        if (entry.is_open)
            return html("Nothing has been counted since then");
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

/// A trigger's sentence has room for only a few hosts, and in Ourmon's wording for none.
Html further_hosts(const LogEntry& entry, const Html& shown) {
    Html links;
    for (const Network& host : entry.hosts)
        if (const Html link = with_host_links(host.short_text());
            shown.markup.find(link.markup) == std::string::npos)
            links += html(" {}", link);
    return links.markup.empty() ? Html{} : html("<br>Hosts involved:{}", links);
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
        dropped += entry.type == Type::drops ? entry.packets : 0;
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

Log alarms_among(Log entries) {
    std::erase_if(entries, [](const LogEntry& entry) { return entry.type == Type::event; });
    return entries;
}

Html log_table(const PageData& data, std::span<const LogEntry> entries, std::string_view if_empty) {
    HtmlTable table({"Time", "Kind", "What"}, "log");
    for (const LogEntry& entry : entries) {
        Html what = description(data, entry);
        if (!entry.file.empty())
            what += html("{}<code>{}</code>",
                         entry.type == Type::incident ? "; packets are in " : " ", entry.file);
        if (entry.repeats > 0)
            what += html(" <b>and {} more like it</b>", grouped(entry.repeats));
        what += further_hosts(entry, what);
        table.add(time_link(data.slots, entry.start, "%a %F %T"),
                  html(R"(<span class="kind {}">{}</span>)", mark_of(entry.type), entry.kind),
                  what);
    }
    return table.finish(if_empty);
}

/// The most notable of `all`, newest first. If that leaves any out, `rest` says where they are.
Html notable_table(const PageData& data, const Log& all, std::size_t most,
                   std::string_view if_empty, std::string_view rest) {
    Log shown = most_notable(all, most, data.home);
    std::ranges::reverse(shown);
    return log_table(data, shown, if_empty) += part_note(shown.size(), all.size(), rest);
}

} // namespace

Html last_day(const PageData& data) {
    const std::int64_t since = data.end - day_seconds;
    const Log day = data.log.between(since, data.end + 1);
    Html body = notable_table(data, without_repeats(alarms_among(day)), of_each_type_in_front,
                              "No incident, trigger, drop or gap.",
                              "Events has more, as has each hour's page.");
    body += omission_note(day);
    return html("<h2>The last day</h2>\n{}<article class=\"card\">{}</article>\n",
                day_tiles(day, since), body);
}

Html slot_log(const PageData& data, Interval slot) {
    Log all = data.log.between(slot.start, slot.end());
    // An incident's row says all that its events do. The first release stored only the events.
    if (count_of(all, Type::incident) > 0)
        std::erase_if(all, [](auto& entry) { return event_kind(entry.kind).of_incident; });
    if (all.size() > of_each_type_in_slot)
        all = without_repeats(all);
    const Log shown = most_notable(all, of_each_type_in_slot, data.home);
    return card("Events and captures",
                html("{}{}", log_table(data, shown, "None."),
                     part_note(shown.size(), all.size(),
                               "weir dump --list incidents or --list events has all.")));
}

Html host_incidents(const PageData& data, const Network& host, const Log& alarms) {
    Log all;
    std::ranges::copy_if(alarms, std::back_inserter(all),
                         [&](auto& entry) { return entry.is_about(host); });
    if (all.size() > of_each_type_for_host)
        all = without_repeats(all);
    return all.empty() ? Html{}
                       : notable_table(data, all, of_each_type_for_host, "", "Events has more.");
}

Html events_page(const PageData& data) {
    Html week = notable_table(data, alarms_among(data.week), of_each_type, "None.",
                              "Each hour's page has its own.");
    Html page =
        card("Incidents, triggers, drops and gaps of the week", week += omission_note(data.week));

    Log events;
    for (const Event& event : data.history.events({}, events_shown))
        events.push_back(entry_for(event));
    std::ranges::reverse(events);
    Html body = log_table(data, events, "The history holds no event.");
    if (events.size() == events_shown)
        body +=
            remark(fmt::format("The latest {}; weir dump --since has all.", grouped(events_shown)));
    return page += card("The sensor's events, newest first", body);
}

} // namespace weir::web
