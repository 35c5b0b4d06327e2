#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <span>

#include "user/model/fault_log.hpp"
#include "user/model/incident.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

struct Deliveries {
    std::atomic<std::uint64_t> sent, lost;
};

/// Decides what one receiver is sent next, and when. It has no clock and no thread of its own.
///
/// Notices wait in order. One that is refused or has waited too long is lost, but the last one lost
/// of each subject is held, and is offered again until the receiver takes it. That is how weir
/// finds out that a receiver is back, and how the receiver then learns the state of each incident.
class Outbox {
public:
    Outbox(std::string receiver_name, std::shared_ptr<Deliveries> deliveries);

    void add(Notice notice, SteadyTime now);
    /// Brings the incidents of the held notices up to date.
    void refresh(std::span<const IncidentPtr> incidents);

    /// When take() should next be called; nothing if there is nothing to send.
    [[nodiscard]] std::optional<SteadyTime> due() const;
    /// The notice to send now, if any. settle() must then be told how that went.
    std::optional<Notice> take(SteadyTime now);
    void settle(const std::optional<Failure>& failure, SteadyTime now);

    /// Whether nothing is left that is worth waiting for.
    [[nodiscard]] bool is_idle() const;
    /// Counts all that is waiting or being sent as lost.
    void abandon();

    std::vector<Event> take_events() { return faults_.take(); }

private:
    struct Letter {
        Notice notice;
        SteadyTime added;
        bool is_held = false;
    };

    [[nodiscard]] Notice as_sent(const Letter& letter, SteadyTime now) const;
    void note_delivery(const Letter& letter);
    void lose(Letter letter, std::string_view reason);
    void hold(Letter letter);
    void report(std::string_view reason);

    std::string receiver_name_;
    std::shared_ptr<Deliveries> deliveries_;
    FaultLog faults_{"notify"};

    std::deque<Letter> waiting_, held_;
    std::optional<Letter> sending_;
    std::map<std::string, Event> missed_; ///< The beginnings that were lost, by subject.

    std::size_t failures_ = 0; ///< Since the last delivery.
    std::string last_reason_;
    SteadyTime waiting_due_, held_due_;
    /// The losses that the receiver has not been told of, and those that `sending_` tells of.
    std::uint64_t untold_losses_ = 0, losses_being_told_ = 0;
};

} // namespace weir::sensor
