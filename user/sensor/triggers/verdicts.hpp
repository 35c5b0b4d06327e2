#pragma once

#include <map>

#include "user/detect/incidents.hpp"
#include "user/sensor/capture/captures.hpp"

namespace weir::sensor {

/// The triggers on floods, scans and suspects. Each fires when an incident is announced, and again
/// when it has changed. An incident records which triggers have fired for it, so that a restart
/// does not make one fire again.
class Verdicts {
public:
    Verdicts(detect::Incidents& incidents, Captures& captures, Programs& programs,
             EventQueue& events)
        : incidents_(incidents), captures_(captures), programs_(programs), events_(events) {}

    /// After the incidents have had the sample. With `is_last`, no sample follows.
    void judge(const Sample& sample, bool is_last);

private:
    /// What one trigger has done about one incident. `due` and `fired` are values of
    /// Announced::count: the latest event that calls for a firing, and the latest that got one.
    struct State {
        Trigger trigger;
        unsigned due = 0, fired = 0; ///< They differ while a firing waits for its turn.
    };

    void resume(const Sample& sample);
    void end_removed(const Sample& sample);
    void judge(const Trigger& trigger, const IncidentPtr& incident, const Sample& sample,
               bool is_last);
    [[nodiscard]] bool is_due(const Trigger& trigger, const Incident& incident, Time now) const;
    bool take_turn(const Trigger& trigger, const Incident& incident);
    [[nodiscard]] std::size_t open_incidents(const Trigger& trigger) const;
    [[nodiscard]] Firing firing_for(const Trigger& trigger, const IncidentPtr& incident,
                                    const Sample& sample) const;

    detect::Incidents& incidents_;
    Captures& captures_;
    Programs& programs_;
    EventQueue& events_;
    ConfigPtr config_; ///< Null before the first sample.
    std::map<Excursion, State> excursions_;
    std::map<std::string, Time> last_firings_; ///< By trigger, and by the steady clock.

    // These hold for one sample.
    std::vector<IncidentPtr> current_;
    std::size_t flood_turns_ = 0, other_turns_ = 0;
};

} // namespace weir::sensor
