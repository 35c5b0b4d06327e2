#include "tui/backend/zoom.hpp"

namespace weir::tui {
namespace {

/// By way of noon, since a day may have 23 or 25 hours.
Time midnight(Time time, int days_later = 0) {
    const Time today = parse_calendar("today", time).value_or(time);
    return parse_calendar("today", today + std::chrono::hours(24 * days_later + 12))
        .value_or(today);
}

} // namespace

bool Zoom::change(bool out, Time place) {
    if (level_ == (out ? week : period))
        return false;
    level_ += out ? 1 : -1;
    shown_ = around(place);
    return true;
}

void Zoom::follow(Time place) {
    if (shown_ && (place < shown_->since || place >= shown_->until))
        shown_ = around(place);
}

std::optional<Zoomed> Zoom::around(Time place) const {
    if (level_ == period)
        return std::nullopt;
    if (level_ != hour)
        return Zoomed{midnight(place, level_ == week ? -6 : 0), midnight(place, 1)};
    const Time since = place - (place - midnight(place)) % std::chrono::hours(1);
    return Zoomed{since, since + std::chrono::hours(1)};
}

} // namespace weir::tui
