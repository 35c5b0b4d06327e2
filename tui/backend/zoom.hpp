#pragma once

#include "tui/backend/backend.hpp"

namespace weir::tui {

/// How much of the history is shown: one period, or an hour, a day or a week of the local calendar.
class Zoom {
public:
    /// Nothing for one period.
    [[nodiscard]] const std::optional<Zoomed>& shown() const { return shown_; }

    /// False, without a change, beyond the period or the week.
    bool change(bool out, Time place);
    /// Moves on only if `place` is no longer in what is shown.
    void follow(Time place);

private:
    enum Level : std::uint8_t { period, hour, day, week };

    [[nodiscard]] std::optional<Zoomed> around(Time place) const;

    int level_ = period;
    std::optional<Zoomed> shown_;
};

} // namespace weir::tui
