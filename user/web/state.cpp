#include "user/web/state.hpp"

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/history/salvage.hpp"

namespace weir::web {
namespace {

constexpr std::array state_versions{R"(
CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE lines (
    section INTEGER, graph TEXT, label TEXT,
    measure INTEGER, expression TEXT, graph_place INTEGER, place INTEGER, seen INTEGER,
    PRIMARY KEY (section, graph, label)
) WITHOUT ROWID;
)"};

history::Database open_state(const std::string& path) {
    constexpr history::Schema schema{.application_id = 0x77656973, .versions = state_versions};
    constexpr std::uint64_t empty_bytes = 128 << 10; // With SQLite's log and its index.
    if (size_on_disk(path) == 0)
        require_room(path, DiskUse::report, empty_bytes);
    try {
        history::Database database = history::Database::open_to_write(path, schema);
        database.verify();
        return database;
    } catch (const history::DamagedError& damage) {
        log_line(fmt::format("{}; it is set aside as {}", damage.what(), history::set_aside(path)));
        return history::Database::open_to_write(path, schema);
    }
}

} // namespace

State::State(const std::string& folder) : database_(open_state(folder + "/state.db")) {
    database_.limit_growth(Disk(folder).spare(DiskUse::report));
}

std::int64_t State::mark(std::string_view name) const {
    history::Statement row = database_.query("SELECT value FROM marks WHERE name = ?", name);
    return row.next() ? row.integer(0) : INT64_MIN;
}

void State::set(std::string_view name, std::int64_t value) {
    database_.run("REPLACE INTO marks VALUES (?, ?)", name, value);
}

void State::add_lines(const std::vector<Graph>& graphs, Time seen) {
    history::Statement add = database_.query("REPLACE INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    database_.transaction([&] {
        for (const Graph& graph : graphs)
            for (const GraphLine& line : graph.lines)
                add.with(static_cast<int>(graph.section), graph.name, line.label,
                         static_cast<int>(graph.measure), line.expression, &graph - graphs.data(),
                         &line - graph.lines.data(), history::stored_time(seen))
                    .run();
    });
}

std::vector<Graph> State::graphs(Time since, Time present) const {
    // The line that was seen nearest to the present gives its graph's measure and place.
    history::Statement graph_rows = database_.query(
        "SELECT section, graph, measure, min(abs(seen - ?)) > 0 FROM lines WHERE seen >= ? "
        "GROUP BY section, graph ORDER BY section, graph_place, graph",
        history::stored_time(present), history::stored_time(since));
    std::vector<Graph> graphs;
    while (graph_rows.next()) {
        Graph& graph =
            graphs.emplace_back(Graph{.section = static_cast<GraphGroup>(graph_rows.integer(0)),
                                      .name = graph_rows.text(1),
                                      .measure = static_cast<Measure>(graph_rows.integer(2)),
                                      .retired = graph_rows.integer(3) != 0});
        for (history::Statement line = database_.query(
                 "SELECT label, expression FROM lines WHERE section = ? AND graph = ? "
                 "AND seen >= ? ORDER BY seen DESC, place",
                 graph_rows.integer(0), graph.name, history::stored_time(since));
             line.next();)
            graph.lines.push_back({line.text(0), line.text(1)});
    }
    return graphs;
}

} // namespace weir::web
