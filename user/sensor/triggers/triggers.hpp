// The one engine for triggers. It decides when each fires and re-arms, by the Condition of its
// rule. A rule on incidents has a condition for each incident, and any other gets one from its
// Gauge.
#pragma once

#include <map>
#include <vector>

#include "user/common/background_task.hpp"
#include "user/incidents/incidents.hpp"
#include "user/sensor/capture/captures.hpp"
#include "user/sensor/triggers/gauge.hpp"

namespace weir::sensor {

/// It takes its triggers from each sample's configuration. Over a reload, a trigger keeps its state
/// if its name and rule stay the same. An incident records which triggers have fired for it, so
/// that a restart does not make one fire again.
class Triggers {
public:
    Triggers(incidents::Incidents& incidents, Captures& captures, Programs& programs,
             EventQueue& events)
        : incidents_(incidents), captures_(captures), programs_(programs), events_(events) {}

    /// The incidents must have had the sample first. `to_keep` is the sample itself, or its thinned
    /// form. With `is_last`, no sample follows.
    void add(const SamplePtr& whole, SamplePtr to_keep, bool is_last);
    /// Judges the unfinished second, and runs exec_end= for each rule on a number that is still on.
    void finish();

private:
    struct ExcursionState {
        bool is_waiting = false; ///< A firing is due, and waits for its turn.
        /// These two are values of Announced::count: when a firing was last due, and last made.
        unsigned due = 0, fired = 0;
    };

    struct Watch {
        Trigger trigger;
        std::string expression; ///< Of the packets that it captures.
        /// Since when the recorder has kept and marked the packets of `expression`.
        Time recorded_since;
        std::optional<Time> last_firing; ///< By the steady clock.
        /// Keyed by the incident's id, or by 0 for a rule on a number. The trigger is armed for any
        /// key that is absent.
        std::map<std::uint64_t, ExcursionState> excursions;
        Gauge gauge;
    };

    void configure(const Sample& sample);
    [[nodiscard]] Time recorded_since(const Trigger& trigger, Time now) const;
    void abandon(Watch& watch, const Trigger* successor);
    void resume();
    void read_history(bool at_once);
    void follow_step(const Sample& sample);
    void pass_lull(Duration length);
    void judge_second();
    void judge_number(Watch& watch, Duration elapsed);
    void judge_incident(Watch& watch, const IncidentPtr& incident);
    void judge(Watch& watch, const IncidentPtr& incident, Condition condition);
    [[nodiscard]] Duration cooldown_left(const Watch& watch) const;
    bool take_turn(const Trigger& trigger, const Incident& incident);
    void fire(Watch& watch, const IncidentPtr& incident);
    [[nodiscard]] Firing state_of(const Watch& watch, const IncidentPtr& incident) const;
    [[nodiscard]] double open_incidents(const Trigger& trigger) const;

    incidents::Incidents& incidents_;
    Captures& captures_;
    Programs& programs_;
    EventQueue& events_;
    ConfigPtr config_; ///< Null before the first sample.
    std::vector<Watch> watches_;
    NewFlows new_flows_;
    HostMeter hosts_;
    std::optional<BackgroundTask> history_reader_;
    Second second_;
    Time now_;
    Time judged_until_;
    Duration clock_steps_{};

    // These hold for one sample.
    std::vector<IncidentPtr> current_;
    bool takes_turns_ = false;
    std::map<AlarmKind::Role, std::size_t> turns_taken_;
};

} // namespace weir::sensor
