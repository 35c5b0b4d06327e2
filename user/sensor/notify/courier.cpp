#include "user/sensor/notify/courier.hpp"

#include <array>

#include <fmt/format.h>

#include "user/sensor/privileges.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_waiting = 100;
constexpr std::array<Duration, 6> retry_delays{1s, 2s, 5s, 15s, 60s, 120s};
/// An older notice gets one attempt, so that those behind it are not stale in their turn.
constexpr auto notice_life = 5min;
/// A receiver that is back by then is not worth an event.
constexpr std::size_t quiet_retries = 2;

} // namespace

Courier::Courier(Receiver receiver, std::shared_ptr<Deliveries> deliveries)
    : route_(new Route{std::move(receiver), std::move(deliveries)}),
      worker_([route = route_](Parcel& parcel) { route->deliver(parcel); }, 100ms) {}

void Courier::add(Notice notice) {
    if (!worker_.offer({std::move(notice), std::chrono::steady_clock::now() + notice_life},
                       most_waiting))
        route_->lose("it cannot keep up");
}

void Courier::finish(SteadyTime deadline) {
    if (worker_.wait_until_idle(deadline))
        return;
    cancel();
    if (!worker_.wait_until_idle(std::chrono::steady_clock::now() + 100ms))
        route_->lose("it had not answered when weir stopped");
}

void Courier::cancel() {
    const std::lock_guard lock(route_->mutex);
    route_->cancelled = true;
    route_->changed.notify_all();
}

void Courier::Route::deliver(Parcel& parcel) {
    drop_all_privileges(); // This thread reads what a stranger sends.
    Failure failure{"weir has stopped"};
    for (std::size_t retry = 0; !cancelled; ++retry) {
        const std::uint64_t lost = parcel.notice.lost_before = unreported;
        const auto failed = send(receiver, parcel.notice, [this] { return cancelled.load(); });
        if (!failed) {
            ++deliveries->sent;
            unreported -= lost;
            return faults.recover(
                fmt::format("notices reach {} again; {} were lost", receiver.name, lost));
        }
        failure = *failed;
        if (!failure.may_pass || retry == retry_delays.size() ||
            std::chrono::steady_clock::now() + retry_delays[retry] > parcel.expiry)
            break;
        if (retry == quiet_retries)
            faults.fail(fmt::format("notices do not reach {}: {}", receiver.name, failure.reason));
        rest(retry_delays[retry]);
    }
    lose(failure.reason);
}

void Courier::Route::lose(std::string_view reason) {
    ++deliveries->lost;
    ++unreported;
    faults.fail(fmt::format("notices do not reach {}: {}", receiver.name, reason));
}

void Courier::Route::rest(Duration length) {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, length, [this] { return cancelled.load(); });
}

} // namespace weir::sensor
