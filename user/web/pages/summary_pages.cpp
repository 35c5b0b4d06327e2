#include <algorithm>
#include <set>

#include "user/common/text.hpp"
#include "user/lists/catalogue.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

constexpr std::size_t summary_bars = 20;
constexpr std::size_t summary_rows = 500;

Html sighting_time(const PageData& data, std::int64_t time) {
    return time_link(data.slots, time, "%b %e %H:%M");
}

Html slot_tiles(const PageData& data, history::Interval slot) {
    std::map<std::string, Counter> totals;
    for (const history::NamedSum& row : data.sums.sums(slot, history::Topic::total, summary_rows))
        totals[row.name] = row.sum.traffic;
    const double seconds = static_cast<double>(totals["milliseconds"].packets) / 1000;
    Html row;
    const auto add = [&](std::string_view name, std::string_view value) {
        row += tile(name, value);
    };
    add("Bytes", byte_size(totals["all"].bytes));
    add("Average",
        si_quantity(8 * static_cast<double>(totals["all"].bytes) / std::max(seconds, 1.0),
                    "bit/s"));
    add("Packets", si_number(static_cast<double>(totals["all"].packets)));
    add("Dropped", si_number(static_cast<double>(totals["dropped"].packets)));
    const history::IntervalOverview& overview = data.slots.at(slot);
    if (overview.suspects > 0)
        row += tile("Suspects", grouped(overview.suspects), "#suspects", "alarm");
    if (overview.worm_hosts > 0)
        row += tile("Worm hosts", grouped(overview.worm_hosts), "#worms", "alarm");
    add("Time measured", fmt::format("{:.0f}%", 100 * seconds / static_cast<double>(slot.length)));
    return html("<div class=\"tiles\">{}</div>\n", row);
}

/// Clears `has_errors` if it is not known how far the figures may be short.
Html sum_card(const PageData& data, history::Interval slot, std::string_view title,
              history::Topic topic, bool& has_errors) {
    const bool by_packets = topic == history::Topic::hosts_by_packets;
    std::vector<Bar> bars;
    for (const auto& [name, sum] : data.sums.sums(slot, topic, summary_bars)) {
        const auto size = static_cast<double>(by_packets ? sum.traffic.packets : sum.traffic.bytes);
        std::string value =
            by_packets ? grouped(sum.traffic.packets) : byte_size(sum.traffic.bytes);
        if (const std::uint64_t error = sum.error.value_or(0); error > 0)
            value = by_packets || 100 * error < sum.traffic.bytes
                        ? "≥ " + value
                        : fmt::format("{} to {}", value, byte_size(sum.traffic.bytes + error));
        has_errors &= sum.error || topic == history::Topic::line;
        if (size > 0)
            bars.push_back(
                {topic == history::Topic::line ? html("{}", name) : with_host_links(name), size,
                 value});
    }
    const Html note = bars.size() < summary_bars
                          ? Html{}
                          : cut_note(bars.size(), data.sums.count(slot, topic),
                                     topic == history::Topic::line ? "" : "at least ");
    return bars.empty() ? Html{} : card(title, histogram(bars) += note);
}

Html busiest(const PageData& data, history::Interval slot) {
    Html cards;
    bool has_errors = true;
    std::set<int> shown;
    const auto add = [&](const List* list) {
        if (const auto& topic = list->sums; topic && shown.insert(topic->number).second)
            cards += sum_card(data, slot, topic->title, history::topic_of(*list), has_errors);
    };
    add(lists::find("hosts"));
    cards +=
        sum_card(data, slot, "Hosts, by packets", history::Topic::hosts_by_packets, has_errors);
    cards += sum_card(data, slot, "Lines", history::Topic::line, has_errors);
    std::ranges::for_each(lists::catalogue(), add);
    Html section = card_section("Busiest", cards);
    if (!has_errors)
        section +=
            remark("The history no longer held all of this time when these lists were made, so "
                   "their figures are lower bounds. Totals and lines are exact.");
    return section;
}

Html suspect_table(const PageData& data, const std::vector<history::NamedSum>& suspects) {
    HtmlTable table({"Suspect", ">Periods", "First", "Last", "Latest evidence"});
    for (const auto& [name, sum] : suspects)
        table.add(with_host_links(name), grouped(sum.periods), sighting_time(data, sum.first),
                  sighting_time(data, sum.last), with_host_links(sum.note));
    return table.finish("None.");
}

Html neighbours(const PageData& data, history::Interval slot) {
    const auto link = [&](Slots::const_iterator to, const char* relation, const char* format) {
        return to == data.slots.end() || to->first.length != slot.length
                   ? Html{}
                   : html(R"(<a rel="{}" href="{}">{}</a>)", relation, slot_file(to->first),
                          utc_text(to->first.start, format));
    };
    const auto here = data.slots.find(slot);
    Html links = link(here == data.slots.begin() ? data.slots.end() : std::prev(here), "prev",
                      slot.is_day() ? "‹ %a %e" : "‹ %a %H:00");
    if (const history::Interval day{day_seconds, slot.start - slot.start % day_seconds};
        !slot.is_day() && data.slots.contains(day))
        links += html(R"(<a rel="up" href="{}">{}</a>)", slot_file(day),
                      utc_text(day.start, "All of %A"));
    links += link(std::next(here), "next", slot.is_day() ? "%a %e ›" : "%a %H:00 ›");
    return html("<p class=\"steps\">{}</p>\n", links);
}

} // namespace

Html worm_table(const PageData& data, const std::vector<history::NamedSum>& hosts) {
    HtmlTable table({"Host", ">SYNs", ">Periods", "First", "Last", "Flags and signature"});
    for (const auto& [name, sum] : hosts)
        table.add(with_host_links(name), grouped(sum.traffic.packets), grouped(sum.periods),
                  sighting_time(data, sum.first), sighting_time(data, sum.last),
                  html("<code>{}</code>", sum.note));
    return table.finish("No host passed the worm test.");
}

Html summaries_page(const PageData& data) {
    HtmlTable table({"Day", ">Bytes", ">Packets", ">Suspects", ">Worm hosts"});
    for (auto slot = data.slots.rbegin(); slot != data.slots.rend() && slot->first.is_day();
         ++slot) {
        const auto& [day, overview] = *slot;
        table.add(html(R"(<a href="{}">{}</a>)", slot_file(day), slot_title(day)),
                  byte_size(overview.traffic.bytes),
                  si_number(static_cast<double>(overview.traffic.packets)),
                  grouped(overview.suspects), grouped(overview.worm_hosts));
    }
    return html("{}{}", card("Hours", hour_map(data)), card("Days", table.finish("")));
}

Html slot_page(const PageData& data, history::Interval slot) {
    Html page = neighbours(data, slot);
    page += slot_log(data, slot);
    page += slot_tiles(data, slot);
    if (const auto hour = data.slots.lower_bound({hour_seconds, slot.start});
        slot.is_day() && !hour->first.is_day() && hour->first.start < slot.end())
        page += card("Hours", hour_map(data, slot));
    page += busiest(data, slot);

    const history::IntervalOverview& overview = data.slots.at(slot);
    const auto add = [&](std::string_view title, history::Topic topic, std::uint64_t count,
                         auto table) {
        const std::vector<history::NamedSum> rows = data.sums.sums(slot, topic, summary_rows);
        page += html(R"(<a id="{}"></a>)", topic == history::Topic::worm ? "worms" : "suspects");
        page += card(count > 0 ? fmt::format("{} ({})", title, grouped(count)) : std::string(title),
                     table(data, rows) += cut_note(rows.size(), count));
    };
    add("Suspects", history::Topic::suspect, overview.suspects, suspect_table);
    add("Worm hosts", history::Topic::worm, overview.worm_hosts, worm_table);
    return page;
}

} // namespace weir::web
