#pragma once

#include <vector>

#include "user/model/event.hpp"

namespace weir::tui {

/// The latest events in order of time, each only once.
class RecentEvents {
public:
    void add(const Event& event);

    /// Oldest first.
    [[nodiscard]] const std::vector<Event>& events() const { return events_; }

private:
    std::vector<Event> events_;
};

} // namespace weir::tui
