#pragma once

#include <list>

#include "user/sensor/notify/outbox.hpp"
#include "user/sensor/notify/policy.hpp"

namespace weir::sensor {

/// Hands the notices that the samples call for to the receivers of their configuration. It never
/// waits, except in finish().
class Notifier {
public:
    Notifier();
    ~Notifier();

    void add(const Sample& sample);
    /// Returns whether every notice was delivered.
    bool finish(Duration patience);

    /// The faults of the receivers.
    std::vector<Event> take_events();
    [[nodiscard]] const Deliveries& deliveries() const { return *deliveries_; }
    [[nodiscard]] std::uint64_t omitted() const { return policy_.omitted(); }

private:
    class Sender;

    void dispatch(std::vector<Notice> notices);

    ConfigPtr config_;
    bool replayed_ = false;
    NoticePolicy policy_;
    std::shared_ptr<Deliveries> deliveries_ = std::make_shared<Deliveries>();
    std::list<Sender> senders_;
};

} // namespace weir::sensor
