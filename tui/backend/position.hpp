#pragma once

#include "tui/backend/stored_periods.hpp"
#include "tui/backend/timeline.hpp"

namespace weir::tui {

/// Where in time the view is: at the newest second, at an earlier one, or in the history.
class Position {
public:
    /// `stored` may be filled later, or never.
    Position(const Timeline& timeline, const std::optional<StoredPeriods>& stored)
        : timeline_(timeline), stored_(stored) {}

    [[nodiscard]] bool at_newest() const { return !second_ && !period_; }
    /// The stored period, if that is where it is.
    [[nodiscard]] const ReportPtr& period() const { return period_; }
    /// Else the samples, as they were on stopping, and the second among them.
    [[nodiscard]] Past past() const { return second_ ? held_ : timeline_.past(); }
    [[nodiscard]] std::optional<Time> second() const { return second_; }

    /// A moment well within the second or the period; nothing at the newest.
    [[nodiscard]] std::optional<Time> place() const;

    void go_to_newest();
    /// Stops at `time`, or as near as there is anything.
    void go_to(Time time);

    // False, without moving, at the end of what is kept.
    /// As go_to, but into the history even if the samples of that time are at hand.
    bool go_to_stored(Time time);
    /// To the same place in the span before or after, or as near as there is anything.
    bool step_out_of(const Zoomed& span, bool back);
    bool step_back();
    bool step_forward();

private:
    void hold(Past past, Time second);
    bool enter(std::optional<Report> period);

    const Timeline& timeline_;
    const std::optional<StoredPeriods>& stored_;
    Past held_;
    std::optional<Time> second_;
    ReportPtr period_;
};

} // namespace weir::tui
