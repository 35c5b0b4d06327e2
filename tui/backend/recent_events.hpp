#pragma once

#include <vector>

#include "user/model/event.hpp"

namespace weir::tui {

/// The latest events, so that one who was away can catch up.
class RecentEvents {
public:
    void add(const Event& event);

    /// Oldest first.
    [[nodiscard]] const std::vector<Event>& events() const { return events_; }

private:
    std::vector<Event> events_;
};

} // namespace weir::tui
