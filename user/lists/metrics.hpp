// The numbers that are followed over time, each with its names in trigger rules, in Prometheus and
// in the pages' graphs. The lines of filter-sets are such numbers too, but come from the operator.
#pragma once

#include <functional>
#include <span>

#include "user/lists/figures.hpp"
#include "user/model/report.hpp"
#include "user/model/request.hpp"

namespace weir::lists {

struct Metric {
    struct InRules {
        std::string_view name;
        Meter meter = Meter::totals;
        std::vector<std::string_view> units; ///< An empty one lets the number stand alone.
        std::string_view example;
        /// For Meter::hosts: the list that names the culprits, and its column for the worst.
        std::string_view list, column;
        /// For a level that counts hosts: which of the list's rows it counts.
        bool (*is_counted)(const Row&, const ReportRequest&) = nullptr;
    };
    struct InPrometheus {
        std::string_view name; ///< A count has a series NAME_packets_total, and one for bytes.
        std::string_view help;
        std::string_view label, label_value;
    };
    struct InGraph {
        std::string_view graph, line; ///< Both name the file of its baseline.
    };

    /// A metric has one of these two. A count adds up over time. A level is a figure of one period,
    /// and is absent while its list is off.
    Counter (*count)(const Totals&) = nullptr;
    std::function<std::optional<double>(const Report&)> level;
    bool has_bytes = false;
    /// For a figure of services: how to work it out, and from the services of which protocol.
    struct OfQuality {
        std::optional<Figure> (*figure)(const Quality&) = nullptr;
        std::uint8_t proto = 0;
    } of_quality;
    bool needs_services = false; ///< A trigger on it turns the measuring of services on.

    InRules rule;
    bool of_receivers = false; ///< The hosts that its rule names are victims, and not culprits.
    InPrometheus series;
    std::vector<InGraph> graphs;
};

std::span<const Metric> metrics();

/// The one that rules call by this name, or null.
const Metric* metric_named(std::string_view name);

} // namespace weir::lists
