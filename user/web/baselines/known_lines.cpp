#include "user/web/baselines/known_lines.hpp"

#include <utility>

#include "user/history/schema.hpp"

namespace weir::web {

void KnownLines::add(Time start, const std::vector<Graph>& graphs) {
    for (int graph_place = 0; const Graph& graph : graphs) {
        for (int place = 0; const GraphLine& line : graph.lines)
            sightings_[{graph.section, graph.name, line.label}] = {graph.measure, line.expression,
                                                                   graph_place, place++, start};
        ++graph_place;
    }
}

void KnownLines::save() {
    const std::int64_t known = database_.integer("SELECT count(*) FROM lines");
    history::Statement replace =
        database_.query("REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    database_.transaction([&] {
        for (const auto& [key, seen] : std::exchange(sightings_, {})) {
            const auto& [section, graph, label] = key;
            replace
                .with(static_cast<int>(section), graph, label, static_cast<int>(seen.measure),
                      seen.expression, seen.graph_place, seen.place,
                      history::stored_time(seen.time))
                .run();
        }
    });
    has_new_ |= database_.integer("SELECT count(*) FROM lines") > known;
}

std::vector<Graph> KnownLines::graphs(Time present) const {
    // Of the lines that were seen last comes the graph's measure, and its place among the others.
    history::Statement graph_rows =
        database_.query("SELECT section, graph, measure, min(abs(seen - ?)) > 0 FROM lines "
                        "GROUP BY section, graph ORDER BY section, graph_place, graph",
                        history::stored_time(present));
    history::Statement line_rows =
        database_.query("SELECT label, expression FROM lines WHERE section = ? "
                        "AND graph = ? ORDER BY seen DESC, place");
    std::vector<Graph> graphs;
    while (graph_rows.next()) {
        Graph& graph =
            graphs.emplace_back(Graph{.section = static_cast<GraphGroup>(graph_rows.integer(0)),
                                      .name = graph_rows.text(1),
                                      .measure = static_cast<Measure>(graph_rows.integer(2)),
                                      .retired = graph_rows.integer(3) != 0});
        for (line_rows.with(graph_rows.integer(0), graph.name); line_rows.next();)
            graph.lines.push_back({line_rows.text(0), line_rows.text(1)});
    }
    return graphs;
}

} // namespace weir::web
