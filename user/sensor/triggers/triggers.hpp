#pragma once

#include <optional>
#include <set>
#include <vector>

#include "user/sensor/capture/captures.hpp"
#include "user/sensor/capture/recording.hpp"
#include "user/sensor/triggers/host_meter.hpp"
#include "user/sensor/triggers/new_flows.hpp"

namespace weir::sensor {

/// When a trigger fires: once for each stay above its threshold. It keeps time by adding up the
/// steps, so setting the clock does not disturb it.
class Hysteresis {
public:
    enum class Change { none, fired, rearmed };

    /// The value was `value` for the last `elapsed`. With `new_culprit`, a trigger that has fired
    /// may do so again without the value having fallen.
    Change step(const Trigger& trigger, double value, Duration elapsed, bool new_culprit = false);

    [[nodiscard]] bool is_armed() const { return armed_; }

private:
    bool armed_ = true;
    Duration time_over_{};
    std::optional<Duration> since_firing_;
};

/// Judges the triggers at the end of each second, and starts their captures. It follows the
/// configuration of the samples; a trigger with the same name and rule keeps its state.
class Triggers {
public:
    Triggers(Captures& captures, EventQueue& events) : captures_(captures), events_(events) {}

    /// `to_keep` is the sample itself, or its thinned form.
    void add(const SamplePtr& whole, SamplePtr to_keep);
    /// Judges the unfinished second.
    void finish();

private:
    struct Watch {
        Trigger trigger;
        LinePosition line;
        std::string expression;
        Time recorded_since; ///< Before this, the ring lacks its packets or marks others so.
        double count = 0;    ///< In the current second.
        Hysteresis hysteresis;
        std::set<Address> captured; ///< The culprits of this excursion so far.
        Senders senders;            ///< In the seconds over the threshold, until it fires.
    };

    /// A reload cuts a second into several samples.
    struct Second {
        Duration length{};
        std::vector<SamplePtr> samples;
        NewFlowCounts flows;
        bool cut_by_step = false;
    };

    void configure(const Sample& sample);
    [[nodiscard]] Time recorded_since(const std::string& expression, Time now) const;
    void count(const Sample& sample);
    void follow_step(const Sample& sample);
    void pass_lull(Duration length);
    void judge_second();
    void note_senders(Watch& watch, double value) const;
    void judge(Watch& watch, const Measurement& measured, Duration elapsed);
    [[nodiscard]] Firing firing_of(const Watch& watch, const Measurement& measured) const;

    Captures& captures_;
    EventQueue& events_;
    ConfigPtr config_;
    std::vector<Watch> watches_;
    NewFlows new_flows_;
    HostMeter hosts_;
    Second second_;
    Time now_;
    Time judged_until_;
    Duration clock_steps_{};
};

} // namespace weir::sensor
