// The hours of the week, shaded by their traffic and marked by what happened in them.
#include <algorithm>
#include <cmath>

#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

using Type = LogEntry::Type;

constexpr std::array<std::pair<Type, std::string_view>, 4> marked{{{Type::incident, "incidents"},
                                                                   {Type::trigger, "triggers"},
                                                                   {Type::drops, "drops"},
                                                                   {Type::gap, "gaps"}}};

class HourMap {
public:
    HourMap(const PageData& data, std::int64_t since, std::int64_t until) : data_(data) {
        for (const auto& [slot, overview] : data.slots)
            if (!slot.is_day() && slot.start >= since && slot.start < until)
                busiest_ = std::max(busiest_, static_cast<double>(overview.traffic.bytes));
        for (const LogEntry& entry : data.week) {
            const std::int64_t first = std::max(entry.start, since),
                               last = std::max(entry.end - 1, entry.start);
            for (std::int64_t hour = first - first % hour_seconds; hour <= last && hour < until;
                 hour += hour_seconds)
                ++counts_[{hour, entry.type}];
        }
    }

    Html row(Interval day) {
        const std::string name = utc_text(day.start, "%a %e");
        Html cells = data_.slots.contains(day)
                         ? html(R"(<b><a href="{}">{}</a></b>)", slot_file(day), name)
                         : html("<b>{}</b>", name);
        for (std::int64_t start = day.start; start < day.end(); start += hour_seconds)
            cells += cell({hour_seconds, start});
        return html("{}\n", cells);
    }

private:
    Html cell(Interval hour) {
        const auto found = data_.slots.find(hour);
        if (found == data_.slots.end()) {
            if (counts_[{hour.start, Type::gap}] > 0)
                return html(R"(<i class="gap" title="{}: nothing was counted"></i>)",
                            slot_title(hour));
            return html(R"(<i class="{}"></i>)", hour.start < data_.end ? "none" : "future");
        }
        const history::Overview& overview = found->second;
        const std::uint64_t alarms =
            std::max(overview.suspects, counts_[{hour.start, Type::incident}]);
        std::string classes = alarms > 0 ? "alarm" : "calm";
        std::string title =
            fmt::format("{}: {}; suspects: {}; worm hosts: {}", slot_title(hour),
                        byte_size(overview.traffic.bytes), overview.suspects, overview.worm_hosts);
        for (const auto& [type, name] : marked) {
            const std::uint64_t count = counts_[{hour.start, type}];
            if (count > 0)
                title += fmt::format("; {}: {}", name, count);
            if (count > 0 && type != Type::incident)
                classes += fmt::format(" {}", mark_of(type));
        }
        return html(R"(<a href="{}" class="{}" style="--heat:{:.2f}" title="{}">{}</a>)",
                    slot_file(hour), classes,
                    std::sqrt(static_cast<double>(overview.traffic.bytes) / busiest_), title,
                    alarms > 0 ? html("<span>{}</span>", alarms) : Html{});
    }

    const PageData& data_;
    double busiest_ = 1;
    std::map<std::pair<std::int64_t, Type>, std::uint64_t> counts_; ///< By the hour's start.
};

constexpr const char* map_key =
    R"(<p class="key"><span><i class="calm" style="--heat:0"></i>)"
    R"(<i class="calm" style="--heat:1"></i>less and more traffic</span>)"
    R"(<span><i class="alarm"></i>suspects</span><span><i class="trigger"></i>a trigger</span>)"
    R"(<span><i class="drops"></i>drops</span><span><i class="gap"></i>a gap</span></p>)";

} // namespace

Html hour_map(const PageData& data, std::optional<Interval> only) {
    const Interval today = data.today();
    const auto oldest = data.slots.lower_bound({day_seconds, data.week_start()});
    const Interval first = only.value_or(oldest == data.slots.end() ? today : oldest->first),
                   last = only.value_or(today);

    Html cells = html("<b></b>");
    for (int hour = 0; hour < 24; hour += 3)
        cells += html("<small>{:02}</small>", hour);
    HourMap map(data, first.start, last.end());
    for (Interval day = first; day <= last; day.start += day_seconds)
        cells += map.row(day);
    return html("<div class=\"hours\">{}</div>{}", cells, Html{map_key});
}

} // namespace weir::web
