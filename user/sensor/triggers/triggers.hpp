#pragma once

#include <set>
#include <vector>

#include "user/common/background_task.hpp"
#include "user/detect/incidents.hpp"
#include "user/sensor/capture/captures.hpp"
#include "user/sensor/triggers/host_meter.hpp"
#include "user/sensor/triggers/new_flows.hpp"

namespace weir::sensor {

/// Judges the triggers on numbers at the end of each second, and starts their captures. It follows
/// the configuration of the samples; a trigger with the same name and rule keeps its state.
class Triggers {
public:
    Triggers(detect::Incidents& incidents, Captures& captures, EventQueue& events)
        : incidents_(incidents), captures_(captures), events_(events) {}

    /// `to_keep` is the sample itself, or its thinned form.
    void add(const SamplePtr& whole, SamplePtr to_keep);
    /// Judges the unfinished second, and lets exec_end= undo what is still on.
    void finish();

private:
    struct Watch {
        Trigger trigger;
        std::string expression;
        Time recorded_since; ///< Before this, the ring lacks its packets or marks others so.
        Counter traffic{};   ///< In the current second.
        std::vector<Usual> usuals;
        std::optional<Time> unlearned_until; ///< The history before this is yet to be read.
        Hysteresis hysteresis;
        double value = 0;
        std::set<Network> captured; ///< The hosts of this excursion so far.
        Parties parties;            ///< In the seconds over the threshold, until it fires.
    };

    /// A reload cuts a second into several samples.
    struct Second {
        Duration length{};
        std::vector<SamplePtr> samples;
        NewFlowCounts flows;
        bool cut_by_step = false;
    };

    void configure(const Sample& sample);
    [[nodiscard]] Time recorded_since(const Trigger& trigger, Time now) const;
    void read_history(bool at_once);
    void count(const Sample& sample);
    void follow_step(const Sample& sample);
    void pass_lull(Duration length);
    void judge_second();
    [[nodiscard]] Measurement measure(Watch& watch) const;
    void note_parties(Watch& watch) const;
    void judge(Watch& watch, const Measurement& measured, Duration elapsed);
    void fire(const Watch& watch, const Measurement& measured);
    void abandon(const Watch& watch);
    [[nodiscard]] Firing state_of(const Watch& watch) const;

    detect::Incidents& incidents_;
    Captures& captures_;
    EventQueue& events_;
    ConfigPtr config_;
    std::vector<Watch> watches_;
    NewFlows new_flows_;
    HostMeter hosts_;
    std::optional<BackgroundTask> history_reader_;
    Second second_;
    Time now_;
    Time judged_until_;
    Duration clock_steps_{};
};

} // namespace weir::sensor
