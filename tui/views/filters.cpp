// Filter-sets as in Ourmon: a graph for each set, and a line for each label.
#include "tui/views/graphs.hpp"
#include "tui/views/views.hpp"
#include "tui/widgets/plot.hpp"

namespace weir::tui {
namespace {

ShownSet shown_set(const SetReport& set, bool fixed, Measure measure) {
    ShownSet shown{set.name, set.unit == Unit::packets ? Measure::packets : measure};
    for (const LineReport& line : set.lines)
        shown.lines.push_back({{fixed, set.name, line.label},
                               line.label,
                               line.expression,
                               line.traffic,
                               series_role(shown.lines.size())});
    if (set.name != typed_set && (!fixed || set.other.packets > 0))
        shown.lines.push_back({{fixed, set.name, ""}, "other", "", set.other, Role::faint});
    return shown;
}

/// The report's sets: typed expressions first, the fixed filters last.
std::vector<ShownSet> shown_sets(const Scene& scene) {
    std::vector<ShownSet> sets;
    for (const SetReport& set : scene.report().sets)
        sets.insert(set.name == typed_set ? sets.begin() : sets.end(),
                    shown_set(set, false, scene.settings.measure));
    for (const SetReport& set : scene.report().fixed)
        sets.push_back(shown_set(set, true, scene.settings.measure));
    return sets;
}

/// A line that is newer than the window has a rate over its own life.
double seconds_counted(const Scene& scene, const LineName& name) {
    const Snapshot& snapshot = *scene.snapshot;
    if (snapshot.zoomed)
        return scene.seconds();
    Duration counted{};
    for (auto tick = snapshot.trail.rbegin(); tick != snapshot.trail.rend(); ++tick) {
        if ((*tick)->start + snapshot.step <= scene.report().start)
            break;
        if ((*tick)->start > snapshot.cursor)
            continue;
        if (!(*tick)->line(name) && counted > Duration::zero())
            return to_seconds(counted);
        counted += (*tick)->length;
    }
    return scene.seconds();
}

/// Looks back 60 steps, beyond the window, or a line that is busy now and then would come and go.
bool is_idle(const Scene& scene, const SetLine& line) {
    constexpr int steps = 60;
    const auto pick = [&](const Tick& tick) { return tick.line(line.name); };
    const Snapshot& snapshot = *scene.snapshot;
    return line.traffic.packets == 0 && line.name.set != typed_set &&
           peak_of(series_of(snapshot, snapshot.cursor, steps, Measure::packets, pick)) == 0;
}

Cell sparkline_cell(const Scene& scene, const SetLine& line, Measure measure) {
    return {.picture = [snapshot = scene.snapshot, name = line.name, role = line.role,
                        measure](Canvas& canvas, Rect area) {
        const Series series = series_of(*snapshot, snapshot->cursor, area.width, measure,
                                        [&](const Tick& tick) { return tick.line(name); });
        draw_sparkline(canvas, area, series, role);
    }};
}

TableRow line_row(const Scene& scene, const ShownSet& set, const SetLine& line, std::size_t place) {
    const double seconds = seconds_counted(scene, line.name);
    const Measure measure = scene.settings.measure;
    const double share =
        std::min(share_of(amount(line.traffic, set.measure) / seconds,
                          amount(scene.report().totals.all, set.measure) / scene.seconds()),
                 1.0);
    const std::string name = set.name + "." + line.label;
    std::string meaning =
        line.name.label.empty() ? "what no line of the set matches" : "a fixed filter";
    if (!line.expression.empty())
        meaning = line.expression;
    return {line_id(line.name),
            {{.text = {{set.name, Role::faint}}, .value = static_cast<double>(place)},
             {.text = {{"● ", line.role}, {line.label}}, .order = line.label},
             number_cell(amount(line.traffic, measure) / seconds, Role::strong),
             number_cell(amount(line.traffic, scene.second_measure()) / seconds),
             percent_cell(share),
             bar_cell(share, line.role),
             sparkline_cell(scene, line, set.measure)},
            {.name = name, .expression = line.expression, .line = line.name},
            {{name + "  ", Role::strong}, {meaning}}};
}

Table lines_of(const Scene& scene, const std::vector<ShownSet>& sets) {
    using enum TableColumn::Kind;
    Table table{.title = "Filters",
                .columns = {{"Set", name, 0, 3},
                            {"Line", name},
                            {rate_unit(scene.settings.measure), number, 6},
                            {rate_unit(scene.second_measure()), number, 6, 5},
                            {"Share", number, 4, 4},
                            bar_column(5, 2),
                            {"Trend", picture, 6, 1}},
                .if_empty = {{"No filter-sets. Press ", Role::faint},
                             {"e", Role::key},
                             {" to count an expression.", Role::faint}}};
    for (const ShownSet& set : sets)
        for (const SetLine& line : set.lines)
            table.rows.emplace_back(line_row(scene, set, line, table.rows.size())).is_minor =
                is_idle(scene, line);
    return table;
}

/// The page of graphs that holds the selected line's set.
void draw_set_graphs(const ViewContext& context, Rect area, int graphs) {
    const auto sets = shown_sets(context.scene);
    const TableRow* row = context.page.panel(line_table, context.scene).listing.selected();
    const auto front = row != nullptr ? row->subject.line : std::nullopt;
    const auto selected = std::ranges::find_if(sets, [&](const ShownSet& set) {
        return front && std::ranges::count(set.lines, *front, &SetLine::name) > 0;
    });
    const int count = static_cast<int>(sets.size());
    const int place = selected == sets.end() ? 0 : static_cast<int>(selected - sets.begin());
    graphs = std::min(graphs, count);
    const int first = graphs == 0 ? 0 : std::min(place / graphs * graphs, count - graphs);
    for (int graph = 0; graph < graphs; ++graph)
        draw_set_graph(context, area.cut_top(area.height / (graphs - graph)), sets[first + graph],
                       front);
}

} // namespace

std::string line_id(const LineName& name) {
    return (name.fixed ? "fixed\n" : "set\n") + name.set + "\n" + name.label;
}

Table line_table(const Scene& scene) {
    return lines_of(scene, shown_sets(scene));
}

Table busiest_line_table(const Scene& scene) {
    auto sets = shown_sets(scene);
    if (!scene.report().sets.empty())
        sets.resize(scene.report().sets.size());
    // Of the sets' "other" lines, only the smallest is shown, since that set explains the most
    // traffic. It is left out too unless it is larger than every real line.
    const SetLine* least_other = nullptr;
    double most_held = 0;
    for (const ShownSet& set : sets) {
        for (const SetLine& line : set.lines) {
            if (!line.name.label.empty())
                most_held = std::max(most_held, scene.rate(line.traffic));
            else if (least_other == nullptr ||
                     scene.rate(line.traffic) < scene.rate(least_other->traffic))
                least_other = &line;
        }
    }
    const bool stays = least_other != nullptr && scene.rate(least_other->traffic) > most_held;
    const std::optional<LineName> kept = stays ? std::optional(least_other->name) : std::nullopt;
    for (ShownSet& set : sets)
        std::erase_if(set.lines, [&](const SetLine& line) {
            return line.name.label.empty() ? line.name != kept : is_idle(scene, line);
        });
    Table table = lines_of(scene, sets);
    table.sort_column = 2;
    if (!sets.empty())
        table.if_empty = {{"All lines are idle", Role::faint}};
    return table;
}

void draw_filters(const ViewContext& context, Rect area) {
    const bool any = !context.scene.report().sets.empty() || !context.scene.report().fixed.empty();
    if (any && area.width >= wide_screen)
        draw_set_graphs(context, area.cut_right(area.width * 11 / 20),
                        std::max(area.height / 11, 1));
    else if (any)
        draw_set_graphs(context, area.cut_top(area.height * 2 / 5), 1);
    constexpr int detail_rows = 2, least_graph_rows = 10;
    if (const int spare = area.height - context.height_for(line_table) - detail_rows;
        spare >= least_graph_rows)
        draw_traffic_graph(context, area.cut_bottom(spare));
    context.list(area, line_table);
}

} // namespace weir::tui
