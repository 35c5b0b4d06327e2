#pragma once

#include "user/history/reader.hpp"
#include "user/viewer/ticks.hpp"

namespace weir::viewer {

/// A sensor's history, as the view needs it.
class Archive {
public:
    /// Throws Error, as do the rest.
    explicit Archive(const std::string& directory) : reader_(directory) {}

    [[nodiscard]] const HistoryReader& reader() const { return reader_; }

    /// Fills in the snapshot's figures, graph and time from a stored period.
    void show(const tui::ReportPtr& period, tui::Snapshot& snapshot);

private:
    tui::Trail trail_around(Time cursor, Duration step);
    void load_ticks(TimeRange range);

    HistoryReader reader_;
    TickMaker ticks_;
    std::map<Time, std::shared_ptr<const tui::Tick>> loaded_;
    TimeRange loaded_range_{Time(), Time()};
    Duration step_{};
};

} // namespace weir::viewer
