#include "user/sensor/notify/notifier.hpp"

#include <algorithm>

namespace weir::sensor {

void Notifier::add(const Sample& sample) {
    if (sample.config != config_)
        adopt(sample.config);
    replayed_ = sample.replayed;
    dispatch(policy_.add(sample));
    for (Courier& courier : couriers_)
        courier.refresh(sample.incidents);
}

bool Notifier::finish(Duration patience) {
    dispatch(policy_.finish());
    const SteadyTime deadline = std::chrono::steady_clock::now() + patience;
    for (Courier& courier : couriers_)
        courier.finish(deadline);
    return deliveries_->lost == 0;
}

std::vector<Event> Notifier::take_events() {
    std::vector<Event> events;
    // One that a reload has removed first finishes what it has.
    couriers_.remove_if([&](Courier& courier) {
        const bool is_done =
            courier.is_idle() && std::ranges::count(config_->receivers, courier.receiver()) == 0;
        std::ranges::move(courier.take_events(), std::back_inserter(events));
        return is_done;
    });
    return events;
}

void Notifier::adopt(const ConfigPtr& config) {
    config_ = config;
    for (const Receiver& receiver : config_->receivers)
        if (std::ranges::count(couriers_, receiver, &Courier::receiver) == 0)
            couriers_.emplace_back(receiver, deliveries_);
}

void Notifier::dispatch(std::vector<Notice> notices) {
    for (Notice& notice : notices) {
        notice.sysname = config_->sysname;
        notice.replayed = replayed_;
        for (Courier& courier : couriers_)
            if (std::ranges::count(config_->receivers, courier.receiver()) > 0)
                courier.add(notice);
    }
}

} // namespace weir::sensor
