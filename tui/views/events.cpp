#include "tui/views/graphs.hpp"
#include "tui/views/views.hpp"

namespace weir::tui {
namespace {

TableRow event_row(const Scene& scene, const Event& event) {
    const auto host = host_of(event);
    const std::string file_name = event.file.substr(event.file.rfind('/') + 1);
    Text detail{{local_text(event.time, "%F %T %Z  "), Role::strong}, {event.text}};
    if (event.text.find(event.file) == std::string::npos)
        detail += {{"  " + event.file, Role::service}};
    return {iso_time(event.time) + event.text,
            {{.text = {{scene.time_text(event.time), Role::faint}},
              .value = to_seconds(event.time.time_since_epoch())},
             text_cell(event.kind, event_role(event)),
             text_cell(event.text),
             text_cell(file_name, Role::service)},
            {.name = host ? host->text() : event.kind, .host = host},
            std::move(detail)};
}

Table event_table(const Scene& scene) {
    using enum TableColumn::Kind;
    Table table{.title = "Events",
                .columns = {{"Time", number}, {"Kind", name}, {"What", prose, 22}},
                .if_empty = {{"Nothing has happened yet", Role::faint}}};
    const std::vector<Event>& events = scene.snapshot->events;
    if (std::any_of(events.begin(), events.end(), [](const Event& e) { return !e.file.empty(); }))
        table.columns.push_back({"File", name});
    for (auto event = events.rbegin(); event != events.rend(); ++event)
        table.rows.push_back(event_row(scene, *event));
    return table;
}

} // namespace

Role event_role(const Event& event) {
    constexpr std::array by_severity{Role::faint, Role::good, Role::warning, Role::alarm};
    return by_severity[static_cast<std::size_t>(event.severity())];
}

std::optional<Address> host_of(const Event& event) {
    const auto& named = event.blame.culprits.empty() ? event.blame.victims : event.blame.culprits;
    return named.empty() ? std::nullopt : std::optional(named.front().address);
}

void draw_events(const ViewContext& context, Rect area) {
    draw_traffic_strip(context, area);
    if (!context.scene.report().rows("incidents").empty())
        context.list(area.cut_top(std::min(context.height_for("incidents") + 1, area.height / 2)),
                     "incidents");
    context.list(area, event_table);
}

} // namespace weir::tui
