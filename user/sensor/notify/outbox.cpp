#include "user/sensor/notify/outbox.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "user/sensor/notify/message.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_waiting = 100;
/// After a long outage the receiver should get the present state, and not every step towards it.
constexpr auto longest_wait = 5min;
/// The most notices to hold, not counting those about open incidents. More would flood the chat
/// room when the receiver is back.
constexpr std::ptrdiff_t most_held = 20;

/// The last one repeats, so a receiver that is back is found within that time.
constexpr std::array<Duration, 5> retry_delays{1s, 2s, 5s, 15s, 30s};
/// A receiver that has refused a notice is unlikely to take it a moment later, so a lost notice
/// waits at least this long before it is offered again.
constexpr Duration least_hold = 5s;
/// A receiver that is back after so few failures is not worth an event.
constexpr std::size_t quiet_failures = 2;
/// A chat shows when a message came, to the minute. A notice that is delayed by more than that must
/// state the time of its event.
constexpr auto late_after = 1min;

bool is_of_open_incident(const Notice& notice) {
    return event_kind(notice.event.kind).of_incident && !notice.event.incident->is_over;
}

auto same_subject_as(const Notice& notice) {
    return [&notice](const auto& letter) { return letter.notice.subject == notice.subject; };
}

} // namespace

Outbox::Outbox(std::string receiver_name, std::shared_ptr<Deliveries> deliveries)
    : receiver_name_(std::move(receiver_name)), deliveries_(std::move(deliveries)) {}

void Outbox::add(Notice notice, SteadyTime now) {
    std::erase_if(held_, same_subject_as(notice));
    waiting_.push_back({std::move(notice), now});
    if (waiting_.size() > most_waiting) {
        Letter oldest = std::move(waiting_.front());
        waiting_.pop_front();
        lose(std::move(oldest), "it cannot keep up");
    }
}

void Outbox::refresh(std::span<const IncidentPtr> incidents) {
    for (Letter& letter : held_)
        for (const IncidentPtr& latest : incidents)
            if (IncidentPtr& known = letter.notice.event.incident; known && known->id == latest->id)
                known = latest;
}

std::optional<SteadyTime> Outbox::due() const {
    if (!waiting_.empty())
        return waiting_due_;
    return held_.empty() ? std::nullopt : std::optional(held_due_);
}

std::optional<Notice> Outbox::take(SteadyTime now) {
    while (!waiting_.empty() && now - waiting_.front().added > longest_wait) {
        Letter stale = std::move(waiting_.front());
        waiting_.pop_front();
        lose(std::move(stale), failures_ > 0 ? last_reason_ : "it cannot keep up");
    }
    if (const std::optional<SteadyTime> time = due(); !time || now < *time)
        return std::nullopt;
    std::deque<Letter>& source = waiting_.empty() ? held_ : waiting_;
    sending_ = std::move(source.front());
    source.pop_front();
    losses_being_told_ = untold_losses_;
    return as_sent(*sending_, now);
}

Notice Outbox::as_sent(const Letter& letter, SteadyTime now) const {
    Notice notice = letter.notice;
    notice.lost_before = untold_losses_;
    const auto missed = missed_.find(notice.subject);
    const bool is_first_word = missed != missed_.end();
    if (is_of_open_incident(notice) && is_first_word) {
        notice.event.kind = notice.event.incident->kind->opening_event;
        notice.event.text = state_of(*notice.event.incident);
        return notice;
    }
    notice.is_late = now - letter.added > late_after;
    if (is_first_word && notice.phase == Phase::ends)
        notice.missed = missed->second;
    return notice;
}

void Outbox::settle(const std::optional<Failure>& failure, SteadyTime now) {
    if (!sending_) // It was abandoned.
        return;
    Letter letter = *std::exchange(sending_, std::nullopt);
    if (!failure)
        return note_delivery(letter);

    const bool took_the_last = failures_ == 0;
    const Duration delay = retry_delays[std::min(failures_++, retry_delays.size() - 1)];
    last_reason_ = failure->reason;
    waiting_due_ = now + std::max(failure->may_pass ? delay : Duration(), failure->retry_after);
    held_due_ = std::max(waiting_due_, now + std::max(delay, least_hold));
    if (failures_ > quiet_failures)
        report(last_reason_);

    if (letter.is_held && took_the_last && !failure->may_pass)
        missed_.erase(letter.notice.subject); // The receiver works, and will never take this one.
    else if (letter.is_held)
        hold(std::move(letter));
    else if (failure->may_pass)
        waiting_.push_front(std::move(letter));
    else
        lose(std::move(letter), last_reason_);
}

void Outbox::note_delivery(const Letter& letter) {
    ++deliveries_->sent;
    untold_losses_ -= losses_being_told_;
    missed_.erase(letter.notice.subject);
    failures_ = 0;
    waiting_due_ = held_due_ = {};
    faults_.recover(
        fmt::format("notices reach {} again; {} were lost", receiver_name_, losses_being_told_));
}

bool Outbox::is_idle() const {
    return waiting_.empty() && !sending_ && (held_.empty() || failures_ > 0);
}

void Outbox::abandon() {
    const std::size_t count = waiting_.size() + (sending_ && !sending_->is_held ? 1 : 0);
    deliveries_->lost += count;
    if (count > 0)
        report(failures_ > 0 ? last_reason_ : "it had not answered when weir stopped");
    waiting_.clear();
    held_.clear();
    sending_.reset();
}

void Outbox::lose(Letter letter, std::string_view reason) {
    ++deliveries_->lost;
    ++untold_losses_;
    report(reason);
    if (letter.notice.phase == Phase::begins)
        missed_[letter.notice.subject] = letter.notice.event;
    hold(std::move(letter));
}

void Outbox::hold(Letter letter) {
    // Any other notice of its subject is a later one, and says more.
    if (std::ranges::any_of(waiting_, same_subject_as(letter.notice)) ||
        std::ranges::any_of(held_, same_subject_as(letter.notice)))
        return;
    letter.is_held = true;
    held_.push_back(std::move(letter));

    const auto may_go = [](const Letter& each) { return !is_of_open_incident(each.notice); };
    if (std::ranges::count_if(held_, may_go) > most_held) {
        const auto oldest = std::ranges::min_element(
            held_, {}, [&](const Letter& each) { return std::pair(!may_go(each), each.added); });
        missed_.erase(oldest->notice.subject);
        held_.erase(oldest);
    }
}

void Outbox::report(std::string_view reason) {
    faults_.fail(fmt::format("notices do not reach {}: {}", receiver_name_, reason));
}

} // namespace weir::sensor
