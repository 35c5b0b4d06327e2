#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "user/common/worker.hpp"
#include "user/sensor/notify/outbox.hpp"

namespace weir::sensor {

/// Sends one receiver what its Outbox has, on a thread of its own. Only finish() waits.
class Sender {
public:
    Sender(Receiver receiver, std::shared_ptr<Deliveries> deliveries);
    Sender(const Sender&) = delete;
    Sender& operator=(const Sender&) = delete;
    ~Sender() { cancel(); }

    [[nodiscard]] const Receiver& receiver() const { return route_->receiver; }
    [[nodiscard]] bool is_idle() const;

    void add(Notice notice);
    void refresh(std::span<const IncidentPtr> incidents);
    /// Gives up what is not delivered by then.
    void finish(SteadyTime deadline);
    std::vector<Event> take_events() { return route_->outbox.take_events(); }

private:
    /// The thread shares it, and may be left behind in a call that hangs.
    struct Route {
        Receiver receiver;
        Outbox outbox;
        std::atomic<bool> cancelled = false;
        std::mutex mutex;
        std::condition_variable changed;

        void deliver_until_cancelled();
    };

    void cancel();

    std::shared_ptr<Route> route_;
    Worker<std::shared_ptr<Route>> worker_;
};

} // namespace weir::sensor
