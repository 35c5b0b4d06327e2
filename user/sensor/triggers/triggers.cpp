#include "user/sensor/triggers/triggers.hpp"

#include <algorithm>

#include <netinet/in.h>

#include "user/lists/metrics.hpp"

namespace weir::sensor {
namespace {

/// A value that hovers about the threshold is one excursion: it must fall to this part of it.
constexpr double rearming_level = 0.8;

/// Measured seconds do not add up to round numbers.
constexpr auto timing_slack = std::chrono::milliseconds(100);

constexpr Duration one_second = std::chrono::seconds(1);

/// A live sample's start is a whole second, but its length varies with how late it was taken.
constexpr auto clock_slack = std::chrono::milliseconds(60);

constexpr std::size_t most_remembered_culprits = 1024;

double amount_of(const Counter& traffic, const Trigger& trigger) {
    return static_cast<double>(trigger.in_bits ? traffic.bytes * 8 : traffic.packets);
}

/// Ourmon's choice: one protocol, if it alone is over the threshold.
std::vector<std::uint8_t> flooding_protocols(const NewFlowCounts& flows, double threshold) {
    const bool tcp = flows.tcp >= threshold;
    const bool udp = flows.udp >= threshold;
    const bool icmp = flows.icmp >= threshold;
    if (tcp && !udp && !icmp)
        return {IPPROTO_TCP};
    if (udp && !tcp && !icmp)
        return {IPPROTO_UDP};
    if (icmp && !tcp && !udp)
        return {IPPROTO_ICMP, IPPROTO_ICMPV6};
    return {};
}

} // namespace

Hysteresis::Change Hysteresis::step(const Trigger& trigger, double value, Duration elapsed,
                                    bool new_culprit) {
    if (since_firing_)
        *since_firing_ += elapsed;
    if (!is_over(value, trigger)) {
        time_over_ = {};
        if (armed_ || value > trigger.threshold * rearming_level)
            return Change::none;
        armed_ = true;
        return Change::rearmed;
    }

    time_over_ += elapsed;
    const bool sustained = time_over_ + timing_slack >= trigger.sustain;
    const bool cooled = !since_firing_ || *since_firing_ + timing_slack >= trigger.cooldown;
    if (!(armed_ || new_culprit) || !sustained || !cooled)
        return Change::none;
    armed_ = false;
    since_firing_ = Duration::zero();
    return Change::fired;
}

void Triggers::add(const SamplePtr& whole, SamplePtr to_keep) {
    const Sample& sample = *whole;
    if (sample.clock_steps != clock_steps_) {
        follow_step(sample);
    } else if (sample.replayed && config_ && sample.start - now_ > one_second / 2) {
        finish();
        pass_lull(sample.start - now_);
    }
    if (sample.config != config_)
        configure(sample);
    count(sample);
    second_.samples.push_back(whole);
    hosts_.add(std::move(to_keep));
    now_ = sample.start + sample.length;
    events_.set_replay_time(now_);

    const Time boundary = align_down(now_ + clock_slack, one_second);
    if (boundary > sample.start && boundary != judged_until_) {
        judged_until_ = boundary;
        judge_second();
    }
}

void Triggers::finish() {
    if (!second_.samples.empty())
        judge_second();
}

void Triggers::configure(const Sample& sample) {
    const Config& config = *sample.config;
    std::vector<Watch> watches;
    for (const Trigger& trigger : config.triggers) {
        const auto old = std::ranges::find_if(watches_, [&](const Watch& watch) {
            return watch.trigger.name == trigger.name && watch.trigger.rule == trigger.rule;
        });
        Watch& watch = watches.emplace_back(old == watches_.end() ? Watch{} : *old);
        watch.trigger = trigger;
        if (trigger.meter == Meter::line)
            watch.line = line_of(trigger, config);
        watch.expression = capture_expression(trigger, config);
        watch.recorded_since = recorded_since(watch.expression, sample.start);
    }
    watches_ = std::move(watches);
    config_ = sample.config;
    hosts_.configure(config);
}

Time Triggers::recorded_since(const std::string& expression, Time now) const {
    const auto old = std::ranges::find(watches_, expression, &Watch::expression);
    return old == watches_.end() ? now : old->recorded_since;
}

void Triggers::count(const Sample& sample) {
    second_.length += sample.length;
    if (std::ranges::count(config_->triggers, Meter::new_flows, &Trigger::meter) > 0)
        new_flows_.add(sample, second_.flows);

    for (Watch& watch : watches_) {
        const Trigger& trigger = watch.trigger;
        if (trigger.meter == Meter::line)
            watch.count += amount_of(sample.sets[watch.line.set].lines[watch.line.line], trigger);
        else if (trigger.meter == Meter::totals)
            watch.count +=
                amount_of(lists::metric_named(trigger.metric)->count(sample.totals), trigger);
        else if (trigger.meter == Meter::new_flows)
            watch.count = second_.flows.all;
    }
}

void Triggers::follow_step(const Sample& sample) {
    const Duration step = sample.clock_steps - std::exchange(clock_steps_, sample.clock_steps);
    if (sample.replayed) { // A live sample is lengthened to the next whole second instead.
        second_.cut_by_step = true;
        finish();
        second_.cut_by_step = true;
    }
    judged_until_ = {};
    for (Watch& watch : watches_)
        watch.recorded_since += step;
}

// A file has no samples for its empty seconds.
void Triggers::pass_lull(Duration length) {
    now_ += one_second;
    events_.set_replay_time(now_);
    for (Watch& watch : watches_) {
        const bool lingers = watch.trigger.meter == Meter::hosts && length < host_span;
        judge(watch, lingers ? hosts_.read(watch.trigger) : Measurement{}, length);
    }
}

void Triggers::judge_second() {
    hosts_.update();
    // Scaling a part of a second up would make a spike out of a few packets.
    const double seconds =
        second_.length > one_second + clock_slack ? to_seconds(second_.length) : 1;
    for (Watch& watch : watches_) {
        const double rate = std::exchange(watch.count, 0) / seconds;
        const Measurement measured =
            watch.trigger.meter == Meter::hosts ? hosts_.read(watch.trigger) : Measurement{rate};
        // A part of a second does not show that the traffic fell. Re-armed, it would fire again.
        if (!second_.cut_by_step || is_over(measured.value, watch.trigger))
            judge(watch, measured, second_.length);
    }
    second_ = {};
}

void Triggers::note_senders(Watch& watch, double value) const {
    const Trigger& trigger = watch.trigger;
    if (trigger.meter == Meter::hosts || !config_->needs_flows() || !is_over(value, trigger) ||
        !watch.hysteresis.is_armed()) {
        watch.senders = {};
        return;
    }
    for (const SamplePtr& sample : second_.samples)
        watch.senders.add(*sample, trigger.in_bits);
}

void Triggers::judge(Watch& watch, const Measurement& measured, Duration elapsed) {
    note_senders(watch, measured.value);
    // A scanner that never stops must not hide the next one.
    const bool new_culprit =
        measured.convicted && std::ranges::any_of(measured.culprits, [&](const Address& host) {
            return !watch.captured.contains(host);
        });
    switch (watch.hysteresis.step(watch.trigger, measured.value, elapsed, new_culprit)) {
    case Hysteresis::Change::fired:
        if (watch.captured.size() > most_remembered_culprits)
            watch.captured.clear();
        watch.captured.insert(measured.culprits.begin(), measured.culprits.end());
        captures_.begin(firing_of(watch, measured));
        break;
    case Hysteresis::Change::rearmed:
        watch.captured.clear();
        events_.raise("rearm", describe_rearming(watch.trigger, measured.value));
        if (watch.trigger.syntax != TriggerSyntax::weir)
            captures_.end(watch.trigger.name, "rearmed");
        break;
    case Hysteresis::Change::none:
        break;
    }
}

Firing Triggers::firing_of(const Watch& watch, const Measurement& measured) const {
    const Trigger& trigger = watch.trigger;
    Firing firing{.trigger = trigger,
                  .sysname = config_->sysname,
                  .time = now_,
                  .onset = now_ - std::max(second_.length, trigger.sustain),
                  .value = measured.value,
                  .culprits = measured.culprits,
                  .senders = watch.senders,
                  .expression = watch.expression};
    if (trigger.meter != Meter::hosts && watch.expression.empty())
        firing.culprits = watch.senders.culprits();
    else
        firing.blames_packets = firing.culprits.empty();
    firing.from = firing.onset - trigger.before;
    firing.selection.mark = mark_of(watch.expression, config_->recording);
    if (trigger.syntax == TriggerSyntax::ourmon_flows)
        firing.selection.protocols = flooding_protocols(second_.flows, trigger.threshold);

    if (trigger.meter == Meter::hosts && watch.expression.empty()) {
        firing.selection.hosts = measured.culprits;
        firing.onset -= host_span;
        firing.from = std::min(firing.from, firing.onset);
    }
    firing.from = std::max(firing.from, watch.recorded_since);
    return firing;
}

} // namespace weir::sensor
