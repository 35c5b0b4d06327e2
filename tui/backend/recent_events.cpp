#include "tui/backend/recent_events.hpp"

#include <algorithm>

namespace weir::tui {
namespace {

constexpr std::size_t most_events = 1000;

} // namespace

void RecentEvents::add(const Event& event) {
    // An event may come from both the history, which rounds its time, and a replayed sample.
    const auto earlier = [](const Event& a, const Event& b) {
        using std::chrono::milliseconds;
        return std::chrono::floor<milliseconds>(a.time) < std::chrono::floor<milliseconds>(b.time);
    };
    const auto [first, last] = std::equal_range(events_.begin(), events_.end(), event, earlier);
    if (std::none_of(first, last, [&](const Event& known) { return known.text == event.text; }))
        events_.insert(last, event);
    if (events_.size() > most_events)
        events_.erase(events_.begin());
}

} // namespace weir::tui
