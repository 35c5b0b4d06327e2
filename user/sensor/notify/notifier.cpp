#include "user/sensor/notify/notifier.hpp"

#include <algorithm>

namespace weir::sensor {

void Notifier::add(const Sample& sample) {
    if (sample.config != config_)
        adopt(sample.config);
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

void Notifier::adopt(const ConfigPtr& config) {
    config_ = config;
    for (const Receiver& receiver : config_->receivers)
        if (std::ranges::count(senders_, receiver, &Sender::receiver) == 0)
            senders_.emplace_back(receiver, deliveries_);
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
