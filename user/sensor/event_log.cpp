#include "user/sensor/event_log.hpp"

#include <utility>

#include "user/common/error.hpp"

namespace weir {
namespace {

constexpr std::size_t most_unprinted_lines = 10'000;

} // namespace

EventLog::EventLog(Pace pace) : pace_(pace), printer_(pace, most_unprinted_lines) {}

void EventLog::raise(std::string kind, std::string text, std::string file) {
    const Time time = pace_ == Pace::live ? std::chrono::system_clock::now() : replay_time_.load();
    raise({time, std::move(kind), std::move(text), std::move(file)});
}

void EventLog::raise(Event event) {
    print(pace_ == Pace::live ? event.text : iso_time(event.time) + " " + event.text);
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
}

std::vector<Event> EventLog::take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
}

void EventLog::print(std::string text) {
    std::ignore = printer_.offer([line = std::move(text)] { log_line(line); });
}

} // namespace weir
