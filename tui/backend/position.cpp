#include "tui/backend/position.hpp"

namespace weir::tui {
namespace {

/// Passes over any period that a sensor stored while its clock was ahead.
std::optional<Report> latest_period(const history::Reader& reader) {
    std::optional<Report> last = reader.before(Time::max());
    std::optional<Report> past = reader.before(std::chrono::system_clock::now());
    return last && !is_replayed(*last) && past ? past : last;
}

Time place_of(const Report& period) {
    return period.start + history::Period{period.start, period.length}.slack();
}

/// By way of noon, since a day may have 23 or 25 hours.
Time midnight(Time time, int days_later = 0) {
    const Time today = parse_calendar("today", time).value_or(time);
    return parse_calendar("today", today + std::chrono::hours(24 * days_later + 12))
        .value_or(today);
}

} // namespace

std::optional<Time> Position::place() const {
    return period_ ? place_of(*period_) : second_;
}

void Position::go_to_newest() {
    held_ = {};
    second_.reset();
    period_.reset();
    end_zoom();
}

void Position::hold(Past past, Time second) {
    held_ = std::move(past);
    second_ = second;
    period_.reset();
}

bool Position::enter(std::optional<Report> period) {
    if (!period)
        return false;
    held_ = {};
    second_.reset();
    period_ = std::make_shared<const Report>(std::move(*period));
    return true;
}

void Position::go_to(Time time) {
    // After a long pause, the samples that are held may be the only ones of that time.
    const bool held = !held_.empty() && time >= held_.first() && time <= held_.last();
    const Past past = held ? held_ : timeline_.past();
    const bool recent = !zoomed_ && !past.empty() && time >= past.first();
    const bool stored = !recent && go_to_stored(time);
    if (!stored && !past.empty())
        hold(past, past.before(time + Duration(1)).value_or(past.first()));
    keep_place_in_view();
}

bool Position::go_to_stored(Time time) {
    return stored_ && (enter(stored_->reader().before(time + history::period_slack)) ||
                       enter(stored_->reader().after(time)));
}

bool Position::step(bool back) {
    if (!zoomed_)
        return back ? step_back() : step_forward();
    const bool moved = step_out_of(*zoomed_, back);
    keep_place_in_view();
    return moved;
}

/// Goes to the same place in the span before or after, or as near as there is anything.
bool Position::step_out_of(const Zoomed& span, bool back) {
    const Time here = *place();
    const Time there = back ? std::min(here - span.length(), span.since - std::chrono::seconds(1))
                            : std::max(here + span.length(), span.until);
    for (const auto& period :
         {stored_->reader().before(there + history::period_slack), stored_->reader().after(there)})
        if (period && (back ? place_of(*period) < span.since : place_of(*period) >= span.until))
            return enter(period);
    return false;
}

bool Position::step_back() {
    if (period_)
        return enter(stored_->reader().before(period_->start));
    const Past now = past();
    if (now.empty())
        return stored_ && enter(latest_period(stored_->reader()));
    const Time second = second_.value_or(now.last());
    const auto earlier = now.before(second);
    hold(now, earlier.value_or(second));
    return earlier || (stored_ && enter(stored_->reader().before(second)));
}

bool Position::step_forward() {
    if (at_newest())
        return false;
    if (const auto later = second_ ? held_.after(*second_) : std::nullopt) {
        second_ = later;
        return true;
    }
    const Past now = timeline_.past();
    const Time here = period_ ? period_->start : *second_;
    const bool in_reach = !now.empty() && here + std::chrono::seconds(1) >= now.first();
    if (stored_ && !in_reach) {
        auto period = stored_->reader().after(here);
        if (period && (now.empty() || period->start < now.first()))
            return enter(std::move(period));
    }
    const auto later = now.after(here);
    if (later)
        hold(now, *later);
    return later.has_value();
}

bool Position::zoom(bool out) {
    if (zoom_level_ == (out ? week : one_period))
        return false;
    zoom_level_ += out ? 1 : -1;
    zoomed_ = span_around(*place());
    return true;
}

void Position::end_zoom() {
    zoom_level_ = one_period;
    zoomed_.reset();
}

void Position::keep_place_in_view() {
    if (zoomed_ && (place() < zoomed_->since || place() >= zoomed_->until))
        zoomed_ = span_around(*place());
}

std::optional<Zoomed> Position::span_around(Time time) const {
    if (zoom_level_ == one_period)
        return std::nullopt;
    if (zoom_level_ != hour)
        return Zoomed{midnight(time, zoom_level_ == week ? -6 : 0), midnight(time, 1)};
    const Time since = time - (time - midnight(time)) % std::chrono::hours(1);
    return Zoomed{since, since + std::chrono::hours(1)};
}

} // namespace weir::tui
