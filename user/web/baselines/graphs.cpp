#include "user/web/baselines/graphs.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>

#include <fmt/format.h>
#include <zlib.h>

#include "user/lists/metrics.hpp"

namespace weir::web {
namespace {

/// The graphs that lists::metrics() may name, and the fixed filters.
struct KnownGraph {
    std::string_view name, title;
    GraphGroup section = GraphGroup::fixed;
    Measure measure = Measure::count;
};

constexpr std::array known_graphs = std::to_array<KnownGraph>({
    {"traffic", "Traffic", GraphGroup::link, Measure::bits},
    {"packets", "Packets and drops", GraphGroup::link, Measure::packets},
    {"flows", "Flows", GraphGroup::link},
    {"worms", "Worm hosts", GraphGroup::alarms},
    {"suspects", "Suspects", GraphGroup::alarms},
    {"delay", "Delay", GraphGroup::services, Measure::milliseconds},
    {"loss", "Loss and failures", GraphGroup::services, Measure::percent},
    {"ipproto", "IP protocols"},
    {"tcp3", "Two TCP ports"},
    {"iprange1", "Between two networks"},
    {"size", "Packet sizes"},
    {"cast", "Unicast, multicast, broadcast"},
});

Graph graph_of_set(GraphGroup section, const SetReport& set) {
    Graph graph{section, set.name, set.unit == Unit::bytes ? Measure::bits : Measure::packets};
    for (const LineReport& line : set.lines)
        graph.lines.push_back({line.label, line.expression, line.traffic});
    graph.lines.push_back({std::string(remainder_label), "", set.other});
    return graph;
}

/// It has no lines if their lists are off. A figure of services keeps its line through a period
/// that is too quiet to give it a value.
Graph graph_of_metrics(const KnownGraph& known, const Report& report) {
    Graph graph{known.section, std::string(known.name), known.measure};
    for (const lists::Metric& metric : lists::metrics())
        for (const auto& [name, line] : metric.graphs) {
            if (name != known.name)
                continue;
            if (metric.count != nullptr)
                graph.lines.push_back({std::string(line), "", metric.count(report.totals)});
            else if (const auto level = metric.level(report);
                     level || (metric.of_quality.figure != nullptr && report.quality))
                graph.lines.push_back({std::string(line), "", {}, level});
        }
    return graph;
}

} // namespace

std::string Graph::title() const {
    const auto* found = std::ranges::find(known_graphs, name, &KnownGraph::name);
    return section == GraphGroup::sets || found == known_graphs.end() ? name
                                                                      : std::string(found->title);
}

std::string Graph::file_name() const {
    if (section == GraphGroup::sets)
        return "set-" + safe_name(name);
    return (section == GraphGroup::fixed ? "fixed-" : "") + safe_name(name);
}

std::string Graph::page() const {
    return fitted_name(file_name(), NAME_MAX - std::string_view(".html.new").size()) + ".html";
}

std::vector<Graph> graphs_of(const Report& report) {
    std::vector<Graph> graphs;
    for (const KnownGraph& known : known_graphs)
        if (Graph graph = graph_of_metrics(known, report); !graph.lines.empty())
            graphs.push_back(std::move(graph));
    for (const SetReport& set : report.sets)
        graphs.push_back(graph_of_set(GraphGroup::sets, set));
    for (const SetReport& set : report.fixed)
        graphs.push_back(graph_of_set(GraphGroup::fixed, set));
    return graphs;
}

std::string safe_name(std::string_view name) {
    std::string safe;
    for (const unsigned char byte : name)
        if (std::isalnum(byte) != 0 || byte == '_')
            safe += static_cast<char>(byte);
        else
            safe += fmt::format("-{:02x}", byte);
    return safe;
}

std::string fitted_name(const std::string& name, std::size_t room) {
    if (name.size() <= room)
        return name;
    // No safe name has two hyphens together.
    return fmt::format("{:.200}--{:08x}", name,
                       crc32(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
}

} // namespace weir::web
