// The contents of each page. page_writer.cpp frames them, and drawing.cpp decides which are due.
#pragma once

#include <vector>

#include "user/web/logbook.hpp"
#include "user/web/pages/chart.hpp"
#include "user/web/pages/host_records.hpp"

namespace weir::web {

inline constexpr std::size_t events_shown = 1000;

/// What the pages are drawn from.
struct PageData {
    const Baselines& baselines;
    const history::SumStore& sums;
    const Logbook& logbook;
    Report latest;
    Report recent;        ///< The same, or if that is too short for rates, with the period before.
    std::int64_t end = 0; ///< Of the latest period. Graphs end here, whatever the clock says.
    bool has_stopped = false;
    ChartSpan current; ///< Of the front page's graphs.
    std::vector<Graph> graphs;
    Slots slots;
    std::vector<LogEntry> week; ///< What happened in the hours that have pages.
    std::vector<Event> events;  ///< The latest, oldest first.
};

Html front_page(const PageData& data);
Html graph_page(const PageData& data, const Graph& graph);

Html top_page(const Report& report);
Html signatures_page(const PageData& data);

/// The incidents, triggers, drops and gaps of the last day.
Html last_day(const PageData& data);
/// A card with all that happened in an hour or a day.
Html slot_log(const PageData& data, history::Interval slot);
Html events_page(const PageData& data);
/// `entries` in their order, each leading to its hour.
Html log_table(const PageData& data, std::span<const LogEntry> entries, std::string_view if_empty);

/// A row for each day, or for that one, and a cell for each hour.
Html hour_map(const PageData& data, std::optional<history::Interval> only = {});

Html summaries_page(const PageData& data);
Html slot_page(const PageData& data, history::Interval slot);
Html worm_table(const PageData& data, const std::vector<history::NamedSum>& hosts);

Html host_index_page(const PageData& data);
struct HostIncident {
    Network suspect;
    const LogEntry* entry = nullptr;
};
/// `incidents` are those of all hosts, newest first.
Html host_page(const PageData& data, const Steps& hours, const HostFile& file,
               std::span<const HostIncident> incidents);

} // namespace weir::web
