#pragma once

#include <array>
#include <list>
#include <map>

#include "user/common/allowance.hpp"
#include "user/model/sample.hpp"
#include "user/sensor/notify/courier.hpp"

namespace weir::sensor {

/// Decides which events are news, within limits that keep a chat room readable, and hands them to
/// the receivers of the samples' configuration. It never waits, except in finish().
class Notifier {
public:
    Notifier();

    void add(const Sample& sample);
    /// Returns whether every notice was delivered.
    bool finish(Duration patience);

    /// The faults of the receivers.
    std::vector<Event> take_events();
    [[nodiscard]] const Deliveries& deliveries() const { return *deliveries_; }
    [[nodiscard]] std::uint64_t omitted() const { return omitted_; }

private:
    void adopt(const ConfigPtr& config);
    bool admits(const Event& event);
    void own_up(bool is_last);
    void dispatch(const Event& event);

    ConfigPtr config_;
    bool replayed_ = false;
    Time now_, date_; ///< By the steady clock, and by the calendar.
    std::shared_ptr<Deliveries> deliveries_ = std::make_shared<Deliveries>();
    std::list<Courier> couriers_;

    std::array<Allowance, concerns> for_incidents_;
    std::map<std::string, Allowance> for_others_; ///< By trigger, or by the kind of fault.
    /// Whether the beginning was told, for each incident and trigger that has not ended.
    std::map<std::string, bool> begun_;
    Omissions omissions_;
    std::uint64_t omitted_ = 0;
};

} // namespace weir::sensor
