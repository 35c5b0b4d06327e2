// RRD files: one for each line, so that lines come and go without disturbing the others.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "user/web/baselines/graphs.hpp"
#include "user/web/baselines/kept_copies.hpp"

namespace weir::web {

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
    explicit Baselines(std::string directory)
        : directory_(std::move(directory)), copies_(directory_) {}

    /// Periods must come in order of time, up to `present`. What a file already covers is ignored,
    /// unless the file runs on past the present: then the clock was wrong, and it is wound back.
    void add(const Report& report, const std::vector<Graph>& graphs, std::int64_t present);
    void flush();
    void remove_needless_copies(std::int64_t present) { copies_.expire(present); }

    /// In the graph's measure. Steps of 1 s, 30 s, 5 min, 30 min, 2 h and a day are kept. The
    /// one that is under way has what there is of it.
    [[nodiscard]] Series fetch(const Graph& graph, const GraphLine& line, const Steps& steps,
                               Consolidation consolidation) const;

private:
    struct File {
        std::int64_t end = 0;
        std::int64_t widest_gap = 0; ///< Of those for which this run has kept a copy.
        std::vector<std::string> updates;
    };

    [[nodiscard]] std::string path_of(const std::string& name) const {
        return directory_ + "/" + name;
    }
    File& file_at(const std::string& name, std::int64_t start);
    void follow_jump(const std::string& name, File& file, std::int64_t start, std::int64_t present);
    void flush(const std::string& name, File& file);

    std::string directory_;
    KeptCopies copies_;
    std::map<std::string, File> files_; ///< By their names below the directory.
    std::size_t pending_ = 0;
};

} // namespace weir::web
