// Which figures of a report have a baseline.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user/model/report.hpp"

namespace weir::web {

/// The numbers of these two are stored.
enum class GraphGroup { link = 0, alarms = 1, sets = 2, fixed = 3, services = 4 };
enum class Measure {
    bits = 0,    ///< A second.
    packets = 1, ///< A second.
    count = 2,   ///< In each period.
    milliseconds = 3,
    percent = 4,
};

inline bool is_rate(Measure measure) {
    return measure == Measure::bits || measure == Measure::packets;
}

/// The key of a set's remainder, which no label may be.
inline constexpr std::string_view remainder_label = "xtra";

struct GraphLine {
    std::string label;
    std::string expression;
    Counter traffic{};           ///< For a rate.
    std::optional<double> level; ///< For any other measure. Absent if the period gave it no value.

    /// Whether it is the same line, whatever its value.
    bool operator==(const GraphLine& other) const { return label == other.label; }
};

struct Graph {
    GraphGroup section = GraphGroup::link;
    std::string name;
    Measure measure = Measure::bits;
    std::vector<GraphLine> lines;
    bool retired = false; ///< Not in the latest period.

    [[nodiscard]] std::string title() const;
    /// Unique, and safe in a path or a link.
    [[nodiscard]] std::string file_name() const;
    [[nodiscard]] std::string page() const;

    bool operator==(const Graph&) const = default;
};

std::vector<Graph> graphs_of(const Report& report);

/// Letters, digits and _ stay; any other byte becomes -XX.
std::string safe_name(std::string_view name);

/// A safe name as it is, if it has no more than `room` bytes; else its start and a checksum.
std::string fitted_name(const std::string& name, std::size_t room);

} // namespace weir::web
