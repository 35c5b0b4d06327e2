// RRD files: one for each line, so that lines come and go without disturbing the others.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "user/web/graphs.hpp"

namespace weir {

/// Equal steps of time, in Unix seconds.
struct Steps {
    std::int64_t start = 0;
    std::int64_t step = 1;
    std::size_t count = 0;

    [[nodiscard]] std::int64_t at(std::size_t index) const {
        return start + step * static_cast<std::int64_t>(index);
    }
    [[nodiscard]] std::int64_t end() const { return at(count); }
};

struct WholeSeconds {
    std::int64_t start = 0, end = 0;
};

/// A period as the RRD files know it: in Unix seconds, and never empty.
WholeSeconds whole_seconds_of(const Report& report);

enum class Consolidation { average, peak };

/// A value for each step; NaN where nothing was measured.
using Series = std::vector<double>;

class Baselines {
public:
    explicit Baselines(std::string directory) : directory_(std::move(directory)) {}

    /// Periods must come in order of time. What a file already covers is ignored.
    void add(const Report& report, const std::vector<Graph>& graphs);
    void flush();

    /// In the graph's measure. Steps of 1 s, 30 s, 5 min, 30 min, 2 h and a day are kept.
    [[nodiscard]] Series fetch(const Graph& graph, const GraphLine& line, const Steps& steps,
                               Consolidation consolidation) const;

private:
    struct File {
        std::int64_t end = 0;
        std::vector<std::string> updates;
    };

    [[nodiscard]] std::string path_of(const Graph& graph, const GraphLine& line) const;
    File& file_at(const std::string& path, std::int64_t start);

    std::string directory_;
    std::map<std::string, File> files_;
    std::size_t pending_ = 0;
};

} // namespace weir
