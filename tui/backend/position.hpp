#pragma once

#include "tui/backend/stored_periods.hpp"
#include "tui/backend/timeline.hpp"

namespace weir::tui {

/// Where in time the view is: at the newest second, at an earlier one, or in the history.
/// There it can zoom out from one period to an hour, a day or a week of the local calendar.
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
    /// The span around the period that is shown, when zoomed out.
    [[nodiscard]] const std::optional<Zoomed>& zoomed() const { return zoomed_; }

    /// A moment well within the second or the period; nothing at the newest.
    [[nodiscard]] std::optional<Time> place() const;

    void go_to_newest();
    /// Stops at `time`, or as near as there is anything.
    void go_to(Time time);
    void end_zoom();

    // These return false, and change nothing, if there is no further to go.
    /// As go_to, but into the history even if the samples of that time are at hand.
    bool go_to_stored(Time time);
    /// Moves by a second, a period or the span that is shown.
    bool step(bool back);
    /// Changes to the next longer or shorter span. To zoom out, be in the history first.
    bool zoom(bool out);

private:
    enum ZoomLevel : std::uint8_t { one_period, hour, day, week };

    void hold(Past past, Time second);
    bool enter(std::optional<Report> period);
    bool step_back();
    bool step_forward();
    bool step_out_of(const Zoomed& span, bool back);
    void keep_place_in_view();
    [[nodiscard]] std::optional<Zoomed> span_around(Time time) const;

    const Timeline& timeline_;
    const std::optional<StoredPeriods>& stored_;
    Past held_;
    std::optional<Time> second_;
    ReportPtr period_;
    int zoom_level_ = one_period;
    std::optional<Zoomed> zoomed_;
};

} // namespace weir::tui
