#pragma once

#include "tui/backend/timeline.hpp"
#include "user/history/span.hpp"

namespace weir::tui {

/// A sensor's history, as the view needs it.
class StoredPeriods {
public:
    /// Throws Error, as do the rest.
    StoredPeriods(const std::string& directory, history::Warn warn)
        : reader_(directory, std::move(warn)) {}

    [[nodiscard]] const history::Reader& reader() const { return reader_; }

    /// Fills in the snapshot's figures, graph and time from a stored period.
    void show(const ReportPtr& period, Snapshot& snapshot);
    /// The same from the sum of `span`, with lists of that many rows. `at_length` is called if the
    /// adding takes a while.
    void show(const Zoomed& span, Time place, std::size_t rows, Snapshot& snapshot,
              const std::function<void()>& at_length);

private:
    /// The last sum, since a week takes seconds and every new sample asks again.
    struct Sum {
        Zoomed span;
        std::size_t periods = 0;
        ReportPtr report;
        Trail trail;
        Duration step{};
        std::optional<Address> host;
        ReportPtr host_report;
    };

    void add_up(std::span<const history::Period> periods, history::SpanQuery query);
    Trail trail_around(Time cursor, Duration step);
    void load_ticks(history::TimeRange range);

    history::Reader reader_;
    TickMaker ticks_;
    std::map<Time, std::shared_ptr<const Tick>> loaded_;
    history::TimeRange loaded_range_{Time(), Time()};
    Duration step_{};
    Sum sum_;
};

} // namespace weir::tui
