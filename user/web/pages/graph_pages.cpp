#include <algorithm>

#include "user/common/text.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

Html tiles(const Report& report, const Report& recent) {
    const double seconds = std::max(to_seconds(recent.length), 1.0);
    const auto rate = [&](std::uint64_t count, std::string_view unit) {
        return si_quantity(static_cast<double>(count) / seconds, unit);
    };
    const auto alarm_if = [](std::uint64_t count) { return count > 0 ? "alarm" : ""; };
    const Totals& totals = recent.totals;
    Html row = tile("Traffic", rate(8 * totals.all.bytes, "bit/s"), "traffic.html");
    row += tile("Packets", rate(totals.all.packets, "pps"), "packets.html");
    row += tile("Dropped", rate(totals.dropped, "pps"), "packets.html", alarm_if(totals.dropped));
    if (totals.blocked > 0)
        row += tile("Blocked", rate(totals.blocked, "pps"), "top.html");
    if (const Ranking* flows = report.all_flows())
        row +=
            tile(report.exact ? "Flows" : "Flows (estimate)", grouped(flows->count), "flows.html");
    if (report.worms)
        row += tile("Worm hosts", grouped(report.worms->total), "signatures.html");
    if (const Ranking* suspects = report.list("suspects"))
        row += tile("Suspects", grouped(suspects->count), "top.html", alarm_if(suspects->count));
    return html("<div class=\"tiles\">{}</div>\n", row);
}

Html graph_card(const PageData& data, const Graph& graph, const ChartSpan& span) {
    return card(fmt::format("{}, last {}", graph.title(), span.name),
                chart(data.baselines, data.slots, graph, span, data.end), graph.page());
}

Html current_graphs(const PageData& data, GraphGroup section) {
    Html cards;
    for (const Graph& graph : data.graphs) {
        if (graph.retired || graph.section != section)
            continue;
        cards += graph_card(data, graph, data.current);
        // The week is shown too, so that an outbreak that is over is still seen.
        if (graph.file_name() == "worms" && data.current.step > minutes_span.step)
            cards += graph_card(data, graph, week_span);
    }
    return cards;
}

Html retired_graphs(const PageData& data) {
    Html links;
    for (const Graph& graph : data.graphs)
        if (graph.retired)
            links += html(R"(<a href="{}">{}</a> )", graph.page(), graph.title());
    return links.markup.empty()
               ? Html{}
               : html("<h2>No longer counted</h2><p class=\"links\">{}</p>\n", links);
}

Html line_table(const PageData& data, const Graph& graph) {
    const Steps day = day_span.ending_at(data.end);
    HtmlTable table({"Line", "Expression", ">Peak of the last day"});
    for (const GraphLine& line : graph.lines) {
        const double peak =
            series_peak(data.baselines.fetch(graph, line, day, Consolidation::peak));
        table.add(shown_label(graph, line),
                  line.label == remainder_label
                      ? html("What matches no line")
                      : html("<code>{}</code>", with_host_links(line.expression)),
                  si_quantity(peak, graph.measure == Measure::bits ? "bit/s" : "pps"));
    }
    return card("Lines", table.finish(""));
}

} // namespace

Html front_page(const PageData& data) {
    Html page = last_day(data);
    page += card("Hour by hour", hour_map(data), "summaries.html");
    page += html("<h2>The latest period</h2>\n{}", tiles(data.latest, data.recent));
    page += card_section("The link", current_graphs(data, GraphGroup::link));
    page += card_section("Alarms", current_graphs(data, GraphGroup::alarms));
    page += card_section("Services", troubled_services(data.latest) +=
                                     current_graphs(data, GraphGroup::services));
    page += card_section("Filter-sets", current_graphs(data, GraphGroup::sets));
    page += card_section("Fixed filters", current_graphs(data, GraphGroup::fixed));
    page += retired_graphs(data);
    return page;
}

Html graph_page(const PageData& data, const Graph& graph) {
    std::vector<ChartSpan> spans{day_span, week_span, month_span, year_span};
    if (data.current.step < day_span.step)
        spans.insert(spans.begin(), data.current);
    Html page;
    for (const ChartSpan& span : spans)
        page += card(fmt::format("Last {}", span.name),
                     html(R"(<div class="large">{}</div>)",
                          chart(data.baselines, data.slots, graph, span, data.end)));
    if (graph.section == GraphGroup::sets)
        page += line_table(data, graph);
    return page;
}

} // namespace weir::web
