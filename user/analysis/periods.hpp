#pragma once

#include <functional>
#include <optional>

#include "user/analysis/window.hpp"

namespace weir {

/// Gathers samples into periods aligned to the clock, or into one for everything. Periods of a
/// file that hold no packet are skipped.
class Periods {
public:
    /// Gets each finished period, with the window that its report came from.
    using Sink = std::function<void(Report&&, const Window&)>;

    Periods(std::optional<Duration> period, ReportOptions options, Sink sink);

    /// Calls the sink as soon as a sample ends a period, or belongs to a later one.
    void add(const Sample& sample);
    /// Reports the unfinished period, if it has a sample.
    void finish();

private:
    void close(bool whole);

    std::optional<Duration> period_;
    ReportOptions options_;
    Sink sink_;
    Window window_;
    Time earliest_ = Time::max();    ///< Of the packets that a file has out of order.
    Time end_;                       ///< Of the period that window_ holds.
    std::optional<Time> file_start_; ///< Of the first sample, if samples are replayed.
};

} // namespace weir
