#pragma once

#include <deque>
#include <map>

#include "user/detect/incidents.hpp"
#include "user/sensor/capture/captures.hpp"

namespace weir::sensor {

/// The triggers on floods, scans and suspects. An incident itself records which have fired for it,
/// so neither a reload nor a restart makes one fire again.
class Verdicts {
public:
    Verdicts(detect::Incidents& incidents, Captures& captures, EventQueue& events)
        : incidents_(incidents), captures_(captures), events_(events) {}

    /// After the incidents have had the sample.
    void judge(const Sample& sample);
    void finish();

private:
    [[nodiscard]] bool is_due(const Trigger& trigger, const Incident& incident, Time now) const;
    void rearm_next();

    detect::Incidents& incidents_;
    Captures& captures_;
    EventQueue& events_;
    std::map<std::string, Time> last_firings_; ///< By trigger, and by the steady clock.
    std::deque<Firing> endings_;
};

} // namespace weir::sensor
