#include "user/sensor/notify/notifier.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

/// The internet scans every address all day, so those scans get the least.
constexpr Allowance for_floods(20, 1min), for_home(20, 5min), for_elsewhere(10, 30min);
constexpr Allowance for_each_other(10, 5min);

bool is_news(const Event& event) {
    return !event.is_expected && event_kind(event.kind).is_news;
}

} // namespace

Notifier::Notifier() : for_incidents_{for_floods, for_home, for_elsewhere} {}

void Notifier::add(const Sample& sample) {
    if (sample.config != config_)
        adopt(sample.config);
    replayed_ = sample.replayed;
    now_ = sample.steady_end();
    date_ = sample.start + sample.length;
    for (Event event : sample.events) {
        if (!is_news(event) || !admits(event))
            continue;
        // By now its triggers have fired, and it has a capture.
        for (const IncidentPtr& latest : sample.incidents)
            if (event.incident && latest->id == event.incident->id)
                event.incident = latest;
        dispatch(event);
    }
    own_up(false);
}

bool Notifier::finish(Duration patience) {
    own_up(true);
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

// An end is told if its beginning was, so that nothing stays open in the reader's mind.
bool Notifier::admits(const Event& event) {
    const bool of_incident = event_kind(event.kind).of_incident;
    const std::string subject = of_incident             ? std::to_string(event.incident->id)
                                : event.trigger.empty() ? event.kind
                                                        : "trigger " + event.trigger;
    const bool ends = event.kind == "cleared" || event.kind == "rearm";
    if (const auto begun = ends ? begun_.extract(subject) : decltype(begun_)::node_type())
        return begun.mapped();

    Allowance& allowance = of_incident
                               ? for_incidents_[static_cast<std::size_t>(event.incident->concern)]
                               : for_others_.try_emplace(subject, for_each_other).first->second;
    const bool admitted = allowance.take(now_);
    if (!ends)
        begun_[subject] |= admitted;
    if (!admitted && !config_->receivers.empty()) {
        omissions_.add(now_);
        ++omitted_;
    }
    return admitted;
}

void Notifier::own_up(bool is_last) {
    if (const std::uint64_t count = omissions_.take(now_, is_last))
        dispatch({date_, KnownKind("omitted"),
                  fmt::format("too many events for a notice each, so {} got none; the log and "
                              "`weir dump --list events` have them all",
                              count)});
}

void Notifier::dispatch(const Event& event) {
    for (Courier& courier : couriers_)
        if (std::ranges::count(config_->receivers, courier.receiver()) > 0)
            courier.add({event, config_->sysname, replayed_});
}

} // namespace weir::sensor
