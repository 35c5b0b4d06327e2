#pragma once

#include "user/sensor/block/blocker.hpp"
#include "user/sensor/triggers/triggers.hpp"

namespace weir::sensor {

/// What a sensor does about its samples: it follows incidents, blocks floods, fires triggers, and
/// has their packets saved and their programs run.
class Alarms {
public:
    Alarms(const ProgramPlan& plan, std::string capture_directory,
           incidents::EarlierIncidents earlier, EventQueue& events);

    /// `kept` is the same sample as `whole`, but in a flood it has fewer flows, to save memory.
    void judge(const SamplePtr& whole, const SamplePtr& kept, bool is_last);
    /// Waits for the captures and the programs. With `hurry`, the programs get the shorter time
    /// limits of a sensor that has been told to stop.
    void finish(bool hurry);

    [[nodiscard]] const incidents::Incidents& incidents() const { return incidents_; }
    Captures& captures() { return captures_; }
    Blocker& blocker() { return blocker_; }

private:
    RunMode mode_;
    EventQueue& events_;
    Programs programs_;
    Captures captures_;
    incidents::Incidents incidents_;
    Triggers triggers_;
    Blocker blocker_{incidents_, events_};
};

} // namespace weir::sensor
