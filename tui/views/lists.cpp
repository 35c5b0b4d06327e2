// The views that only lay out lists of the catalogue.
#include <algorithm>

#include "tui/views/graphs.hpp"
#include "tui/views/list_table.hpp"
#include "tui/views/views.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::tui {
namespace {

Table its_conversations(const Scene& scene) {
    Table table = list_table(scene, scene.report(), {"conversations"}, "Its conversations");
    table.footer.clear();
    return table;
}

/// A wide screen has those of the selected row beside the list.
void draw_with_conversations(const ViewContext& context, Rect area, std::string_view path) {
    draw_traffic_strip(context, area);
    const TableRow* row = context.page.panel(path, context.scene).listing.selected();
    const Rect side =
        area.cut_right(row != nullptr && area.width >= wide_screen ? area.width * 11 / 20 : 0);
    context.list(area, path);
    if (row != nullptr) {
        const RowSubject& subject = row->subject;
        context.page.narrow(its_conversations,
                            subject.host ? "host " + subject.host->text() : subject.party);
        context.list(side, its_conversations);
    }
}

} // namespace

void draw_flows(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    Rect side = area.cut_right(area.width >= wide_screen ? area.width * 2 / 5 : 0);
    context.list(area, "flows.top");
    context.list(side.cut_top(side.height * 3 / 5), "flows.udp");
    context.list(side, "flows.icmp");
}

void draw_hosts(const ViewContext& context, Rect area) {
    draw_with_conversations(context, area, "hosts");
}

void draw_sites(const ViewContext& context, Rect area) {
    draw_with_conversations(context, area, "sites");
}

void draw_processes(const ViewContext& context, Rect area) {
    draw_with_conversations(context, area, "processes");
}

void draw_ports(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    const bool wide = area.width >= wide_screen;
    context.list(wide ? area.cut_left(area.width / 2) : area.cut_top(area.height * 11 / 20),
                 "ports.tcp", false);
    context.list(area, "ports.udp", false);
}

void draw_syn(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    context.list(area, "syn");
}

/// The verdicts, above the raw counts of addresses and ports that each host has tried.
void draw_scans(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    constexpr int evidence_rows = 3;
    const int rows = context.height_for("suspects");
    context.list(area.cut_top(std::min(rows > 3 ? rows + evidence_rows : rows, area.height / 2)),
                 "suspects");

    constexpr std::array paths{"scans.addresses", "scans.ports", "scans.tcp_ports",
                               "scans.udp_ports"};
    const int panels = area.width >= wide_screen ? 4 : 2;
    const int width = area.width / panels;
    for (int panel = 0; panel < panels; ++panel)
        context.list(panel + 1 < panels ? area.cut_left(width) : area, paths[panel]);
}

void draw_errors(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    context.list(area.cut_top((area.height + 1) / 2), "icmp_errors");
    context.list(area, "udp_errors");
}

void draw_lists(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    const std::span<const List* const> all = lists::catalogue();
    const std::size_t shown = context.page.list;
    Rect line = area.cut_top(area.height > 5 ? 1 : 0);
    context.canvas.print(line.cut_right(4), {{"← →", Role::key}}, Align::right);
    for (std::size_t place = shown > 0 ? shown - 1 : 0; place < all.size(); ++place) {
        const Span title{" " + std::string(all[place]->title) + " ",
                         place == shown ? Role::selected : Role::faint};
        const Rect covered = context.canvas.print(line, {title});
        context.canvas.on_click(covered, [&page = context.page, place](int) { page.list = place; });
        line.cut_left(covered.width);
    }
    context.list(area, all[shown]->path);
}

} // namespace weir::tui
