#include "user/viewer/event_log.hpp"

#include <algorithm>

namespace weir::viewer {
namespace {

constexpr std::size_t most_events = 1000;
constexpr auto suspects_rest = std::chrono::minutes(5);

} // namespace

void EventLog::add(const Event& event) {
    const auto [first, last] = std::equal_range(events_.begin(), events_.end(), event,
                                                [](auto& a, auto& b) { return a.time < b.time; });
    if (std::none_of(first, last, [&](const Event& known) { return known.text == event.text; }))
        events_.insert(last, event);
    if (events_.size() > most_events)
        events_.erase(events_.begin());
}

void EventLog::note_suspects(const Report& report) {
    const Time now = report.start + report.length;
    std::erase_if(last_named_,
                  [&](const auto& entry) { return now - entry.second > suspects_rest; });
    for (const Suspect& suspect : report.suspects.value_or(std::vector<Suspect>{}))
        if (last_named_.insert_or_assign({suspect.host, suspect.kind}, now).second)
            add({now, "suspect",
                 suspect.host.text() + "  " + suspect.kind + ": " + suspect.evidence});
}

} // namespace weir::viewer
