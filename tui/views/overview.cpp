// How busy is the link, with what, who, and is anything wrong.
#include "tui/views/graphs.hpp"
#include "tui/views/list_table.hpp"
#include "tui/views/views.hpp"
#include "user/common/text.hpp"

namespace weir::tui {
namespace {

Table top_port_table(const Scene& scene) {
    return list_table(scene, scene.report(), {"ports.tcp", "ports.udp"}, "Ports");
}

TableRow alert_row(const std::string& when, const std::string& kind, Role role,
                   const std::string& text, std::optional<Address> host) {
    return {kind + (host ? host->text() : text),
            {{.text = {{when, when == "now" ? role : Role::faint}}},
             text_cell(kind, role),
             text_cell(text)},
            {.name = host ? host->text() : kind, .host = host},
            {},
            host ? std::vector{Network::of(*host)} : std::vector<Network>()};
}

void add_present_alerts(const Scene& scene, std::vector<TableRow>& rows) {
    const Report& report = scene.report();
    const std::string now = scene.snapshot->is_total() ? "" : "now";
    for (const Row& suspect : report.rows("suspects"))
        rows.push_back(alert_row(now, suspect.text("kind"), Role::alarm,
                                 suspect.suspect().short_text() + "  " + suspect.text("evidence"),
                                 suspect.host()));
    if (report.totals.dropped > 0)
        rows.push_back(alert_row(now, "drops", Role::alarm,
                                 grouped(report.totals.dropped) +
                                     " packets were lost before they could be counted",
                                 {}));
    if (!report.exact)
        rows.push_back(
            alert_row(now, "estimates", Role::warning,
                      report.exact_except.empty()
                          ? "too many flows to list them all; totals are still exact"
                          : "all is exact but the flows of " + listed(report.exact_except),
                      {}));
}

/// What happened up to the time shown, newest first, less what is still going on.
void add_past_alerts(const Scene& scene, std::vector<TableRow>& rows) {
    constexpr std::size_t most = 50;
    const Snapshot& snapshot = *scene.snapshot;
    for (auto event = snapshot.events.rbegin(); event != snapshot.events.rend(); ++event) {
        const auto host = host_of(*event);
        const bool present =
            event_kind(event->kind).of_incident && host && suspect_named(scene.report(), *host);
        const bool later = !snapshot.latest && event->time > snapshot.end();
        if (present || later || event_role(*event) == Role::faint || rows.size() >= most)
            continue;
        rows.push_back(alert_row(scene.time_text(event->time), event->kind, event_role(*event),
                                 event->text, host));
        rows.back().id += iso_time(event->time);
    }
}

/// The width of a flood's target and main vector, which an alert must always show.
int least_alert_width(const Report& report) {
    std::size_t width = 10;
    for (const Row& suspect : report.rows("suspects"))
        if (const auto& vectors = suspect.get<Breakdown>("vectors"); !vectors.empty())
            width =
                std::max(width, suspect.suspect().short_text().size() + vectors[0].name.size() + 3);
    return static_cast<int>(width);
}

Table alert_table(const Scene& scene) {
    using enum TableColumn::Kind;
    Table table{.title = "Alerts",
                .columns = {{"When", name, 0, 2},
                            {"Kind", name, 0, 1},
                            {"What", prose, least_alert_width(scene.report())}},
                .if_empty = {{"● ", Role::good}, {"No suspects, drops or triggers", Role::faint}},
                .headings = false};
    add_present_alerts(scene, table.rows);
    table.alarming = !table.rows.empty();
    add_past_alerts(scene, table.rows);
    for (const std::string& warning : scene.report().warnings)
        table.rows.push_back(alert_row("", "warning", Role::warning, warning, {}));
    return table;
}

bool has_rows(const Scene& scene, std::string_view path) {
    return !scene.report().rows(path).empty();
}

void draw_compact_overview(const ViewContext& context, Rect area, std::string_view lead) {
    Rect upper = area.cut_top(area.height * 2 / 5);
    draw_traffic_graph(context, upper.cut_left(upper.width * 3 / 5));
    context.list(upper, busiest_line_table, false);
    if (lead == "flows.top") {
        context.list(area.cut_left(area.width * 2 / 3), lead, false);
        context.list(area, "hosts", false);
    } else {
        context.list(area, lead, false);
    }
}

void draw_tall_overview(const ViewContext& context, Rect area, std::string_view lead) {
    constexpr int least_panel_width = 42;
    Rect upper = area.cut_top(area.height * 7 / 25);
    draw_traffic_graph(context, upper.cut_left(upper.width * 3 / 5));
    context.list(upper, busiest_line_table, false);

    std::vector<TableMaker> sums;
    for (const std::string_view path : {"sites", "processes"})
        if (has_rows(context.scene, path))
            sums.emplace_back(path);
    sums.insert(sums.end(), {"hosts", top_port_table});
    sums.resize(std::clamp<std::size_t>(area.width / least_panel_width, 2, sums.size()));
    Rect lower = area.cut_bottom(area.height * 2 / 5);
    context.list(area, lead, false);
    for (auto left = static_cast<int>(sums.size()); const TableMaker& table : sums)
        context.list(lower.cut_left(lower.width / left--), table, false);
}

} // namespace

void draw_overview(const ViewContext& context, Rect area) {
    const bool one_way =
        context.scene.settings.one_way || context.scene.report().list("conversations") == nullptr;
    const std::string_view lead = one_way ? "flows.top" : "conversations";
    context.page.prefer(lead);
    const bool tall = area.height >= 30;
    const int most_alerts = std::max(area.height / (tall ? 6 : 4), 3);
    const Rect alerts = area.cut_bottom(std::min(context.height_for(alert_table), most_alerts));
    (tall ? draw_tall_overview : draw_compact_overview)(context, area, lead);
    context.list(alerts, alert_table, false);
}

} // namespace weir::tui
