#include "user/sensor/triggers/triggers.hpp"

#include <algorithm>
#include <functional>

#include <netinet/in.h>

#include "user/sensor/capture/recording.hpp"
#include "user/sensor/triggers/busiest_hosts.hpp"
#include "user/sensor/triggers/rates.hpp"

namespace weir::sensor {
namespace {

constexpr Duration one_second = std::chrono::seconds(1);

/// A live sample's start is a whole second, but its length varies with how late it was taken.
constexpr auto clock_slack = std::chrono::milliseconds(60);

constexpr std::size_t most_remembered_hosts = 1024;

/// Then it keeps its state over a reload.
bool is_same_rule(const Trigger& one, const Trigger& other) {
    return one.name == other.name && one.rule == other.rule;
}

/// Whether what was learned for one is true of the other.
bool watches_the_same(const Trigger& one, const Trigger& other) {
    return is_same_rule(one, other) && one.line.expression == other.line.expression;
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

void Triggers::add(const SamplePtr& whole, SamplePtr to_keep) {
    const Sample& sample = *whole;
    if (sample.clock_steps != clock_steps_) {
        follow_step(sample);
    } else if (sample.replayed && config_ && sample.start - now_ > one_second / 2) {
        judge_second();
        pass_lull(sample.start - now_);
    }
    if (sample.config != config_)
        configure(sample);
    read_history(sample.replayed);
    count(sample);
    second_.samples.push_back(whole);
    hosts_.add(std::move(to_keep));
    now_ = sample.start + sample.length;

    const Time boundary = align_down(now_ + clock_slack, one_second);
    if (boundary > sample.start && boundary != judged_until_) {
        judged_until_ = boundary;
        judge_second();
    }
}

void Triggers::finish() {
    judge_second();
    for (const Watch& watch : std::exchange(watches_, {}))
        abandon(watch);
}

void Triggers::configure(const Sample& sample) {
    std::vector<Watch> watches;
    for (const Trigger& trigger : sample.config->triggers) {
        if (trigger.meter == Meter::incidents)
            continue;
        const auto old = std::ranges::find_if(
            watches_, [&](const Watch& watch) { return is_same_rule(watch.trigger, trigger); });
        Watch& watch = watches.emplace_back(old == watches_.end() ? Watch{} : *old);
        if (trigger.of_usual && !watches_the_same(watch.trigger, trigger)) {
            watch.usuals = usuals_for(trigger);
            if (!sample.config->directory.empty())
                watch.unlearned_until = sample.start;
        }
        watch.trigger = trigger;
        watch.expression = capture_expression(trigger);
        watch.recorded_since = recorded_since(trigger, sample.start);
    }
    for (const Watch& old : watches_)
        if (std::ranges::none_of(watches, [&](const Watch& watch) {
                return is_same_rule(watch.trigger, old.trigger);
            }))
            abandon(old);
    watches_ = std::move(watches);
    config_ = sample.config;
    hosts_.configure(*config_);
}

Time Triggers::recorded_since(const Trigger& trigger, Time now) const {
    const std::string expression = capture_expression(trigger);
    const auto old = std::ranges::find_if(watches_, [&](const Watch& watch) {
        return watch.trigger.captures && watch.expression == expression;
    });
    if (old != watches_.end())
        return old->recorded_since;
    return config_ && config_->recording.everything && expression.empty() ? Time() : now;
}

void Triggers::read_history(bool at_once) {
    if (history_reader_ && history_reader_->is_ready())
        history_reader_->finish();
    std::vector<Trigger> triggers;
    Time until = Time::max();
    for (const Watch& watch : watches_)
        if (watch.unlearned_until) {
            triggers.push_back(watch.trigger);
            until = std::min(until, *watch.unlearned_until);
        }
    if (triggers.empty() || (history_reader_ && history_reader_->is_busy()))
        return;

    const auto read = [this, triggers, directory = config_->directory, until] {
        return [this, triggers, learned = usuals_from_history(triggers, directory, until)] {
            for (Watch& watch : watches_)
                for (std::size_t i = 0; i < triggers.size(); ++i)
                    if (watches_the_same(watch.trigger, triggers[i])) {
                        watch.unlearned_until.reset();
                        for (std::size_t unit = 0; unit < learned[i].size(); ++unit)
                            watch.usuals[unit].inherit(learned[i][unit]);
                    }
        };
    };
    if (at_once)
        return read()();
    if (!history_reader_)
        history_reader_.emplace([] {});
    history_reader_->start(read);
}

void Triggers::count(const Sample& sample) {
    second_.length += sample.length;
    if (std::ranges::count(config_->triggers, Meter::new_flows, &Trigger::meter) > 0)
        new_flows_.add(sample, second_.flows);
    for (Watch& watch : watches_)
        if (watch.trigger.meter <= Meter::totals)
            watch.traffic += traffic_of(watch.trigger, sample);
}

void Triggers::follow_step(const Sample& sample) {
    const Duration step = sample.clock_steps - std::exchange(clock_steps_, sample.clock_steps);
    if (sample.replayed) { // A live sample is lengthened to the next whole second instead.
        second_.cut_by_step = true;
        judge_second();
        second_.cut_by_step = true;
    }
    judged_until_ = {};
    for (Watch& watch : watches_)
        watch.recorded_since += step;
}

// A file has no samples for its empty seconds.
void Triggers::pass_lull(Duration length) {
    const Time start = now_;
    for (Watch& watch : watches_) {
        const Trigger& trigger = watch.trigger;
        Measurement measured;
        if (trigger.meter == Meter::hosts && length < host_span)
            measured = hosts_.read(trigger);
        for (Usual& usual : watch.usuals) {
            usual.add(start, length, {});
            measured.value = std::max(measured.value, usual.reading().multiple);
        }
        // A rule on silence fires at its time within the lull.
        const Duration wait =
            trigger.below ? std::min(watch.hysteresis.wait(trigger), length) : length;
        now_ = start + std::max(trigger.below ? wait : Duration{}, one_second);
        judge(watch, measured, std::max(wait, Duration{}));
        if (wait < length)
            judge(watch, measured, length - std::max(wait, Duration{}));
    }
}

void Triggers::judge_second() {
    if (second_.samples.empty())
        return;
    hosts_.update();
    for (Watch& watch : watches_) {
        const Trigger& trigger = watch.trigger;
        const Measurement measured = measure(watch);
        // A part of a second does not show that the traffic fell.
        const bool is_part =
            second_.cut_by_step || (trigger.below && second_.length < one_second - clock_slack);
        if (!is_part || is_met(measured.value, trigger) != trigger.below)
            judge(watch, measured, second_.length);
    }
    second_ = {};
}

Measurement Triggers::measure(Watch& watch) const {
    const Trigger& trigger = watch.trigger;
    // Scaling a part of a second up would make a spike out of a few packets.
    const double seconds =
        second_.length > one_second + clock_slack ? to_seconds(second_.length) : 1;
    if (trigger.meter == Meter::hosts)
        return hosts_.read(trigger);
    if (trigger.meter == Meter::busiest_host)
        return busiest_hosts(trigger, second_.samples, seconds);
    if (trigger.meter == Meter::new_flows)
        return {second_.flows.all / seconds};

    const Counter traffic = std::exchange(watch.traffic, {});
    if (!trigger.of_usual)
        return {static_cast<double>(trigger.in_bits ? 8 * traffic.bytes : traffic.packets) /
                seconds};
    Measurement highest;
    const Duration length = std::max(second_.length, one_second);
    for (Usual& usual : watch.usuals) {
        usual.add(now_ - length, length, traffic);
        // Until the history is read, every morning would be a surge.
        if (usual.reading().multiple > highest.value && !watch.unlearned_until) {
            highest.value = usual.reading().multiple;
            watch.trigger.in_bits = usual.in_bits();
        }
    }
    return highest;
}

void Triggers::note_parties(Watch& watch) const {
    const Trigger& trigger = watch.trigger;
    if (trigger.meter >= Meter::hosts || trigger.below || !config_->needs_flows() ||
        !is_met(watch.value, trigger) || !watch.hysteresis.is_armed()) {
        watch.parties = {};
        return;
    }
    for (const SamplePtr& sample : second_.samples)
        watch.parties.add(*sample, trigger.in_bits);
}

void Triggers::judge(Watch& watch, const Measurement& measured, Duration elapsed) {
    watch.value = measured.value;
    note_parties(watch);
    // A scanner that never stops must not hide the next one.
    const bool new_host =
        measured.convicted && std::ranges::any_of(measured.hosts, [&](const Network& host) {
            return !watch.captured.contains(host);
        });
    switch (watch.hysteresis.step(watch.trigger, measured.value, elapsed, new_host)) {
    case Hysteresis::Change::fired:
        if (watch.captured.size() > most_remembered_hosts)
            watch.captured.clear();
        watch.captured.insert(measured.hosts.begin(), measured.hosts.end());
        fire(watch, measured);
        break;
    case Hysteresis::Change::rearmed:
        watch.captured.clear();
        events_.raise(rearming_event(state_of(watch)));
        captures_.conclude(state_of(watch));
        break;
    case Hysteresis::Change::none:
        break;
    }
}

void Triggers::fire(const Watch& watch, const Measurement& measured) {
    const Trigger& trigger = watch.trigger;
    Firing firing = state_of(watch);
    firing.onset = now_ - std::max(second_.length, trigger.sustain) -
                   (trigger.of_usual ? Usual::short_span : Duration{});
    firing.from = firing.onset - trigger.before;
    firing.parties = watch.parties;
    firing.expression = watch.expression;
    firing.selection.mark = mark_of(watch.expression, config_->recording);
    if (trigger.syntax == TriggerSyntax::ourmon_flows)
        firing.selection.protocols = flooding_protocols(second_.flows, trigger.threshold);

    (watches_receivers(trigger) ? firing.blame.victims : firing.blame.culprits) = measured.hosts;
    if (trigger.meter < Meter::hosts && watch.expression.empty())
        firing.blame = watch.parties.blame();
    else
        firing.blames_packets = firing.blame.culprits.empty() && !trigger.below;
    if (watch.expression.empty())
        firing.selection.hosts = measured.hosts;
    if (trigger.meter == Meter::hosts && watch.expression.empty()) {
        firing.onset -= host_span;
        firing.from = std::min(firing.from, firing.onset);
    }
    firing.from = std::max(firing.from, watch.recorded_since);

    for (const IncidentPtr& incident : incidents_.current())
        if (incident->concern == Concern::flood && !incident->is_over && !firing.incident &&
            std::ranges::any_of(firing.blame.victims,
                                std::bind_front(&Network::overlaps, incident->sender)))
            firing.incident = incident;
    const IncidentPtr flood = firing.incident;
    const std::string file = captures_.begin(std::move(firing));
    if (flood)
        incidents_.note_firing(flood->id, trigger.name, file);
}

// Nothing would remember it, so whatever exec= has put in place would stay for good.
void Triggers::abandon(const Watch& watch) {
    if (!watch.hysteresis.is_armed())
        captures_.conclude(state_of(watch));
}

Firing Triggers::state_of(const Watch& watch) const {
    Firing state{
        .trigger = watch.trigger, .sysname = config_->sysname, .time = now_, .value = watch.value};
    for (const Usual& usual : watch.usuals)
        if (usual.in_bits() == watch.trigger.in_bits)
            state.usual = usual.reading();
    return state;
}

} // namespace weir::sensor
