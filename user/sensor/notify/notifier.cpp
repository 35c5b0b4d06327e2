#include "user/sensor/notify/notifier.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "user/common/worker.hpp"
#include "user/sensor/privileges.hpp"

namespace weir::sensor {

/// Sends one receiver what its Outbox has, on a thread of its own. Only finish() waits.
class Notifier::Sender {
public:
    Sender(Receiver receiver, std::shared_ptr<Deliveries> deliveries)
        : route_(new Route{receiver, {std::move(receiver.name), std::move(deliveries)}}),
          worker_(&Route::deliver_until_cancelled, std::chrono::milliseconds(100)) {
        worker_.offer(route_, 1);
    }
    ~Sender() { cancel(); }

    [[nodiscard]] const Receiver& receiver() const { return route_->receiver; }
    std::vector<Event> take_events() { return route_->outbox.take_events(); }

    [[nodiscard]] bool is_idle() const {
        const std::lock_guard lock(route_->mutex);
        return route_->outbox.is_idle();
    }

    void add(Notice notice) {
        const std::lock_guard lock(route_->mutex);
        route_->outbox.add(std::move(notice), std::chrono::steady_clock::now());
        route_->changed.notify_all();
    }

    void refresh(std::span<const IncidentPtr> incidents) {
        const std::lock_guard lock(route_->mutex);
        route_->outbox.refresh(incidents);
    }

    /// Gives up what is not delivered by then.
    void finish(SteadyTime deadline) {
        std::unique_lock lock(route_->mutex);
        route_->changed.wait_until(lock, deadline, [this] { return route_->outbox.is_idle(); });
        route_->outbox.abandon();
        lock.unlock();
        cancel();
    }

private:
    /// The thread shares it, and may be left behind in a call that hangs.
    struct Route {
        Receiver receiver;
        Outbox outbox;
        std::atomic<bool> cancelled = false;
        std::mutex mutex;
        std::condition_variable changed;

        void deliver_until_cancelled() {
            drop_all_privileges(); // This thread reads what a stranger sends.
            std::unique_lock lock(mutex);
            while (!cancelled) {
                if (const std::optional<Notice> notice =
                        outbox.take(std::chrono::steady_clock::now())) {
                    lock.unlock();
                    const auto failure =
                        send(receiver, *notice, [this] { return cancelled.load(); });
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
    };

    void cancel() {
        const std::lock_guard lock(route_->mutex);
        route_->cancelled = true;
        route_->changed.notify_all();
    }

    std::shared_ptr<Route> route_;
    Worker<std::shared_ptr<Route>> worker_;
};

Notifier::Notifier() = default;
Notifier::~Notifier() = default;

void Notifier::add(const Sample& sample) {
    config_ = sample.config;
    for (const Receiver& receiver : config_->receivers)
        if (std::ranges::count(senders_, receiver, &Sender::receiver) == 0)
            senders_.emplace_back(receiver, deliveries_);
    replayed_ = sample.replayed;
    dispatch(policy_.add(sample));
    for (Sender& sender : senders_)
        sender.refresh(sample.incidents);
}

bool Notifier::finish(Duration patience) {
    dispatch(policy_.finish());
    const SteadyTime deadline = std::chrono::steady_clock::now() + patience;
    for (Sender& sender : senders_)
        sender.finish(deadline);
    return deliveries_->lost == 0;
}

std::vector<Event> Notifier::take_events() {
    std::vector<Event> events;
    // One that a reload has removed first finishes what it has.
    senders_.remove_if([&](Sender& sender) {
        const bool is_done =
            sender.is_idle() && std::ranges::count(config_->receivers, sender.receiver()) == 0;
        std::ranges::move(sender.take_events(), std::back_inserter(events));
        return is_done;
    });
    return events;
}

void Notifier::dispatch(std::vector<Notice> notices) {
    for (Notice& notice : notices) {
        notice.sysname = config_->sysname;
        notice.replayed = replayed_;
        for (Sender& sender : senders_)
            if (std::ranges::count(config_->receivers, sender.receiver()) > 0)
                sender.add(notice);
    }
}

} // namespace weir::sensor
