#include <algorithm>

#include "user/common/text.hpp"
#include "user/web/pages.hpp"

namespace weir {
namespace {

Html tile(std::string_view name, std::string_view value, std::string_view link,
          bool alarming = false) {
    return html(R"(<a class="tile{}" href="{}"><span>{}</span><b>{}</b></a>)",
                alarming ? " alarm" : "", link, name, value);
}

Html tiles(const Report& report) {
    const double seconds = std::max(to_seconds(report.length), 1.0);
    const auto rate = [&](std::uint64_t count, std::string_view unit) {
        return si_quantity(static_cast<double>(count) / seconds, unit);
    };
    const Totals& totals = report.totals;
    Html row = tile("Traffic", rate(8 * totals.all.bytes, "bit/s"), "traffic.html");
    row += tile("Packets", rate(totals.all.packets, "pps"), "packets.html");
    row += tile("Dropped", rate(totals.dropped, "pps"), "packets.html", totals.dropped > 0);
    if (report.flows)
        row += tile(report.exact ? "Flows" : "Flows (estimate)", grouped(report.flows->top.count),
                    "flows.html");
    if (report.worms)
        row += tile("Worm hosts", grouped(report.worms->total), "signatures.html",
                    report.worms->total > 0);
    if (report.suspects)
        row += tile("Suspects", grouped(report.suspects->size()), "top.html",
                    !report.suspects->empty());
    return html("<div class=\"tiles\">{}</div>\n", row);
}

Html graph_card(const Material& material, const Graph& graph, const ChartSpan& span) {
    return card(fmt::format("{}, last {}", graph.title(), span.name),
                chart(material.baselines, graph, span, material.end, graph.page()), graph.page());
}

Html current_graphs(const Material& material, Section section) {
    Html cards;
    for (const Graph& graph : material.graphs) {
        if (graph.retired || graph.section != section)
            continue;
        cards += graph_card(material, graph, material.current);
        // An outbreak that is over must not be missed for that.
        if (graph.file_name() == "worms" && material.current.step > minutes_span.step)
            cards += graph_card(material, graph, week_span);
    }
    return cards;
}

Html retired_graphs(const Material& material) {
    Html links;
    for (const Graph& graph : material.graphs)
        if (graph.retired)
            links += html(R"(<a href="{}">{}</a> )", graph.page(), graph.title());
    return links.markup.empty()
               ? Html{}
               : html("<h2>No longer counted</h2><p class=\"links\">{}</p>\n", links);
}

Html line_table(const Material& material, const Graph& graph) {
    const Steps day = day_span.ending_at(material.end);
    HtmlTable table({"Line", "Expression", ">Peak of the last day"});
    for (const GraphLine& line : graph.lines) {
        const double peak =
            series_peak(material.baselines.fetch(graph, line, day, Consolidation::peak));
        table.add(shown_label(graph, line),
                  line.label == remainder_label ? html("What matches no line")
                                                : html("<code>{}</code>", line.expression),
                  si_quantity(peak, graph.measure == Measure::bits ? "bit/s" : "pps"));
    }
    return card("Lines", table.finish(""));
}

} // namespace

Html front_page(const Material& material) {
    Html page = tiles(material.latest);
    page += card_section("The link", current_graphs(material, Section::link));
    page += card_section("Alarms", current_graphs(material, Section::alarms));
    page +=
        html("<h2>The week</h2>\n{}", card("Hour by hour", hour_map(material), "summaries.html"));
    page += card_section("Filter-sets", current_graphs(material, Section::sets));
    page += card_section("Fixed filters", current_graphs(material, Section::fixed));
    page += retired_graphs(material);
    return page;
}

Html graph_page(const Material& material, const Graph& graph) {
    std::vector<ChartSpan> spans{day_span, week_span, month_span, year_span};
    if (material.current.step < day_span.step)
        spans.insert(spans.begin(), material.current);
    Html page;
    for (const ChartSpan& span : spans)
        page += card(fmt::format("Last {}", span.name),
                     html(R"(<div class="large">{}</div>)",
                          chart(material.baselines, graph, span, material.end)));
    if (graph.section == Section::sets)
        page += line_table(material, graph);
    return page;
}

} // namespace weir
