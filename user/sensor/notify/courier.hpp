#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "user/common/worker.hpp"
#include "user/model/fault_log.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

struct Deliveries {
    std::atomic<std::uint64_t> sent, lost;
};

/// Takes notices to one receiver, in order and on a thread of its own.
class Courier {
public:
    Courier(Receiver receiver, std::shared_ptr<Deliveries> deliveries);
    Courier(const Courier&) = delete;
    Courier& operator=(const Courier&) = delete;
    ~Courier() { cancel(); }

    [[nodiscard]] const Receiver& receiver() const { return route_->receiver; }
    [[nodiscard]] bool is_idle() const { return worker_.backlog() == 0; }

    /// Never waits.
    void add(Notice notice);
    /// Gives up what is not delivered by then.
    void finish(SteadyTime deadline);
    std::vector<Event> take_events() { return route_->faults.take(); }

private:
    struct Parcel {
        Notice notice;
        SteadyTime expiry;
    };

    /// The thread shares it, and may be left behind in a call that hangs.
    struct Route {
        Receiver receiver;
        std::shared_ptr<Deliveries> deliveries;
        FaultLog faults{"notify"};
        std::atomic<std::uint64_t> unreported = 0; ///< Lost since the last delivery.
        std::atomic<bool> cancelled = false;
        std::mutex mutex;
        std::condition_variable changed;

        void deliver(Parcel& parcel);
        void lose(std::string_view reason);
        void rest(Duration length);
    };

    void cancel();

    std::shared_ptr<Route> route_;
    Worker<Parcel> worker_;
};

} // namespace weir::sensor
