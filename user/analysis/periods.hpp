#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "user/analysis/sample_job.hpp"
#include "user/analysis/window.hpp"

namespace weir::analysis {

/// Gathers samples into periods aligned to the clock, or into one for everything. Periods of a
/// file that hold no packet are skipped.
class Periods {
public:
    /// Gets each finished period.
    using Sink = std::function<void(const Window&)>;

    /// A file whose time runs back may have more for a period that is over. With `hold_back`,
    /// periods wait for that while memory allows; without, each is reported as soon as it ends.
    Periods(std::optional<Duration> period, Sink sink, bool hold_back = false);

    void add(const Sample& sample);
    /// The same, but if the sample has many flows and ends no period, another thread adds it while
    /// the caller goes on. The sink is always called on the caller's thread.
    void add(SamplePtr sample);
    /// Reports the periods that are left, in order of time.
    void finish();

private:
    struct Period {
        Time end;
        Window window;
        std::size_t weight = 0; ///< Its memory, in flow rows.
    };
    /// From the first of a file's samples to the last.
    struct Extent {
        Time start, end;
    };

    void add_now(const Sample& sample);
    [[nodiscard]] Time end_of_period_with(const Sample& sample) const;
    void follow_file(const Sample& sample);
    Period& period_ending(Time end);
    void close_oldest();
    void close_all();

    std::optional<Duration> period_;

    Sink sink_;
    std::size_t most_weight_;
    std::deque<Period> open_; ///< The one that last got a sample is last.
    std::size_t weight_ = 0;
    std::optional<Extent> file_;
    Duration clock_steps_{};
    SampleJob adding_;
};

} // namespace weir::analysis
