#include "user/sensor/notify/sender.hpp"

#include "user/sensor/privileges.hpp"

namespace weir::sensor {

Sender::Sender(Receiver receiver, std::shared_ptr<Deliveries> deliveries)
    : route_(new Route{receiver, {std::move(receiver.name), std::move(deliveries)}}),
      worker_([](const std::shared_ptr<Route>& route) { route->deliver_until_cancelled(); },
              std::chrono::milliseconds(100)) {
    worker_.offer(route_, 1);
}

bool Sender::is_idle() const {
    const std::lock_guard lock(route_->mutex);
    return route_->outbox.is_idle();
}

void Sender::add(Notice notice) {
    const std::lock_guard lock(route_->mutex);
    route_->outbox.add(std::move(notice), std::chrono::steady_clock::now());
    route_->changed.notify_all();
}

void Sender::refresh(std::span<const IncidentPtr> incidents) {
    const std::lock_guard lock(route_->mutex);
    route_->outbox.refresh(incidents);
}

void Sender::finish(SteadyTime deadline) {
    std::unique_lock lock(route_->mutex);
    route_->changed.wait_until(lock, deadline, [this] { return route_->outbox.is_idle(); });
    route_->outbox.abandon();
    lock.unlock();
    cancel();
}

void Sender::cancel() {
    const std::lock_guard lock(route_->mutex);
    route_->cancelled = true;
    route_->changed.notify_all();
}

void Sender::Route::deliver_until_cancelled() {
    drop_all_privileges(); // This thread reads what a stranger sends.
    std::unique_lock lock(mutex);
    while (!cancelled) {
        if (const std::optional<Notice> notice = outbox.take(std::chrono::steady_clock::now())) {
            lock.unlock();
            const auto failure = send(receiver, *notice, [this] { return cancelled.load(); });
            lock.lock();
            outbox.settle(failure, std::chrono::steady_clock::now());
            changed.notify_all();
        } else if (const std::optional<SteadyTime> due = outbox.due()) {
            changed.wait_until(lock, *due);
        } else {
            changed.wait(lock);
        }
    }
}

} // namespace weir::sensor
