#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "user/model/context.hpp"
#include "user/sensor/job_queue.hpp"

namespace weir::sensor {

/// Takes events from any thread, prints them, and keeps them for the next sample.
class EventQueue {
public:
    explicit EventQueue(RunMode mode);

    /// In a replay, events bear the time of the packets.
    void set_replay_time(Time time) { replay_time_ = time; }
    [[nodiscard]] Time now() const;

    void raise(KnownKind kind, std::string text, std::string file = {});
    void raise(Event event);
    std::vector<Event> take();

    /// Writes to the log, and raises no event. If nothing reads the log, lines are dropped.
    void print(std::string text);

private:
    RunMode mode_;
    std::atomic<Time> replay_time_{};
    std::mutex mutex_;
    std::vector<Event> events_;
    std::uint64_t lines_lost_ = 0;
    Worker<std::string> printer_;
};

} // namespace weir::sensor
