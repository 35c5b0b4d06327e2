// The views, and the tables that more than one of them shows.
#pragma once

#include <array>

#include "tui/views/page.hpp"

namespace weir::tui {

void draw_overview(const ViewContext& context, Rect area);
void draw_filters(const ViewContext& context, Rect area);
void draw_flows(const ViewContext& context, Rect area);
void draw_hosts(const ViewContext& context, Rect area);
void draw_sites(const ViewContext& context, Rect area);
void draw_processes(const ViewContext& context, Rect area);
void draw_ports(const ViewContext& context, Rect area);
void draw_syn(const ViewContext& context, Rect area);
void draw_scans(const ViewContext& context, Rect area);
void draw_errors(const ViewContext& context, Rect area);
void draw_events(const ViewContext& context, Rect area);
/// Any list of the catalogue, one at a time.
void draw_lists(const ViewContext& context, Rect area);
/// Snapshot::host, which Enter opens from any view.
void draw_host(const ViewContext& context, Rect area);

struct View {
    char key;
    const char* name;
    void (*draw)(const ViewContext&, Rect);
};

inline constexpr std::array<View, 12> views{{
    {'1', "Overview", draw_overview},
    {'2', "Filters", draw_filters},
    {'3', "Flows", draw_flows},
    {'4', "Hosts", draw_hosts},
    {'5', "Ports", draw_ports},
    {'6', "SYN", draw_syn},
    {'7', "Scans", draw_scans},
    {'8', "Errors", draw_errors},
    {'9', "Events", draw_events},
    {'0', "Lists", draw_lists},
    {'S', "Sites", draw_sites},
    {'P', "Processes", draw_processes},
}};
inline constexpr std::size_t filters_view = 1, events_view = 8, lists_view = 9;

/// From this width on, views put more panels side by side.
inline constexpr int wide_screen = 150;

Table line_table(const Scene& scene);
Table busiest_line_table(const Scene& scene);
std::string line_id(const LineName& name);
Role event_role(const Event& event);
/// The host that Enter opens: the event's worst culprit, or else its worst victim.
std::optional<Address> host_of(const Event& event);
} // namespace weir::tui
