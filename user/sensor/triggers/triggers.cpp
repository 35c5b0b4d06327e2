#include "user/sensor/triggers/triggers.hpp"

#include <algorithm>
#include <functional>

namespace weir::sensor {
namespace {

constexpr Duration one_second = std::chrono::seconds(1);

/// A firing with a capture may wait for the disk to name a file. So a live sensor begins only this
/// many in a second for victims, and as many for culprits, so that scans never delay a flood's.
constexpr std::size_t most_in_a_second = 4;

bool keeps_state(const Trigger& old, const Trigger& next) {
    const bool are_on_incidents = old.meter == Meter::incidents && next.meter == Meter::incidents;
    return old.name == next.name && (old.rule == next.rule || are_on_incidents);
}

/// Whether what was learned for one is true of the other.
bool watches_the_same(const Trigger& one, const Trigger& other) {
    return keeps_state(one, other) && one.line.expression == other.line.expression;
}

/// A flood's sources are mostly forged, or are reflectors. So only one that sent a tenth is named.
Blame blame_of(const Incident& incident) {
    constexpr std::uint64_t culprit_share = 10;
    Blame blame;
    (incident.is_of_victim() ? blame.victims : blame.culprits).push_back(incident.network);
    for (const Part& source : incident.sources)
        if (const auto network = Network::parse(source.name);
            network && network->is_host() &&
            source.traffic.packets * culprit_share >= incident.traffic.packets)
            blame.culprits.push_back(*network);
    for (const std::string& target : incident.targets)
        if (const auto network = Network::parse(target))
            blame.victims.push_back(*network);
    return blame;
}

} // namespace

void Triggers::add(const SamplePtr& whole, SamplePtr to_keep, bool is_last) {
    const Sample& sample = *whole;
    current_ = incidents_.current();
    takes_turns_ = !sample.replayed && !is_last;
    turns_taken_.clear();
    if (sample.clock_steps != clock_steps_) {
        follow_step(sample);
    } else if (sample.replayed && config_ && sample.start - now_ > one_second / 2) {
        judge_second();
        pass_lull(sample.start - now_);
    }
    now_ = sample.start + sample.length;
    if (sample.config != config_)
        configure(sample);
    read_history(sample.replayed);

    for (Watch& watch : watches_) {
        watch.gauge.count(watch.trigger, sample);
        for (const IncidentPtr& incident : current_)
            if (incident->kind->fires(watch.trigger))
                judge_incident(watch, incident);
    }
    if (std::ranges::count(config_->triggers, Meter::new_flows, &Trigger::meter) > 0)
        new_flows_.add(sample, second_.flows);
    hosts_.add(std::move(to_keep));
    second_.samples.push_back(whole);
    second_.length += sample.length;
    second_.end = now_;
    const Time boundary = align_down(now_ + clock_slack, one_second);
    if (boundary > sample.start && boundary != judged_until_) {
        judged_until_ = boundary;
        judge_second();
    }
}

// An open incident's exec_end= is for Programs to decide on, since the next sensor may resume it.
void Triggers::finish() {
    judge_second();
    for (Watch& watch : std::exchange(watches_, {}))
        abandon(watch, watch.trigger.meter == Meter::incidents ? &watch.trigger : nullptr);
}

void Triggers::configure(const Sample& sample) {
    std::vector<Watch> watches;
    for (const Trigger& trigger : sample.config->triggers) {
        const auto old = std::ranges::find_if(
            watches_, [&](const Watch& watch) { return keeps_state(watch.trigger, trigger); });
        Watch& watch = watches.emplace_back();
        if (old != watches_.end()) {
            abandon(*old, &trigger);
            watch = *old;
            old->excursions.clear(); // They are the new watch's to end.
        }
        if (trigger.of_usual && !watches_the_same(watch.trigger, trigger))
            watch.gauge.learn_anew(trigger, sample.config->directory.empty()
                                                ? std::nullopt
                                                : std::optional(sample.start));
        watch.trigger = trigger;
        watch.expression = capture_expression(trigger);
        watch.recorded_since = recorded_since(trigger, sample.start);
    }
    for (Watch& old : std::exchange(watches_, std::move(watches)))
        abandon(old, nullptr);
    hosts_.configure(*sample.config);
    if (std::exchange(config_, sample.config) == nullptr)
        resume();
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

/// Ends the excursions that `successor` does not go on with, or all if it is null. Nothing else
/// would remember them, so whatever their exec= has put in place would stay for good.
void Triggers::abandon(Watch& watch, const Trigger* successor) {
    if (successor == nullptr && watch.excursions.erase(0) > 0)
        captures_.conclude(state_of(watch, nullptr));
    for (const IncidentPtr& incident : current_)
        if ((successor == nullptr || !incident->kind->fires(*successor)) &&
            watch.excursions.erase(incident->id) > 0)
            captures_.conclude(state_of(watch, incident));
}

/// After a restart, notes which triggers have already fired for the open incidents. Any other
/// firing in the journal has lost its incident or its trigger, so its exec_end= runs.
void Triggers::resume() {
    std::set<Excursion> resumed;
    for (Watch& watch : watches_)
        for (const IncidentPtr& incident : current_) {
            if (!incident->kind->fires(watch.trigger) ||
                std::ranges::count(incident->triggers, watch.trigger.name) == 0)
                continue;
            watch.excursions[incident->id] = {.due = 1, .fired = 1};
            resumed.emplace(watch.trigger.name, incident->id);
            // A folder from weir 0.1.0 has no journal, so only the incident says what to undo.
            if (!programs_.found_journal()) {
                Firing firing = state_of(watch, incident);
                firing.trigger.exec.clear();
                programs_.start(programs_.enqueue(firing, ""), firing.blame, incident->file);
            }
        }
    programs_.end_unless([&](const Excursion& each) { return resumed.contains(each); });
}

void Triggers::read_history(bool at_once) {
    if (history_reader_ && history_reader_->is_ready())
        history_reader_->finish();
    std::vector<Trigger> triggers;
    Time until = Time::max();
    for (const Watch& watch : watches_)
        if (const std::optional<Time> own = watch.gauge.unlearned_until()) {
            triggers.push_back(watch.trigger);
            until = std::min(until, *own);
        }
    if (triggers.empty() || (history_reader_ && history_reader_->is_busy()))
        return;

    const auto read = [this, triggers, directory = config_->directory, until] {
        return [this, triggers, learned = usuals_from_history(triggers, directory, until)] {
            for (Watch& watch : watches_)
                for (std::size_t i = 0; i < triggers.size(); ++i)
                    if (watches_the_same(watch.trigger, triggers[i]))
                        watch.gauge.inherit(learned[i]);
        };
    };
    if (at_once)
        return read()();
    if (!history_reader_)
        history_reader_.emplace([] {});
    history_reader_->start(read);
}

void Triggers::follow_step(const Sample& sample) {
    if (sample.replayed) { // A live sample is lengthened to the next whole second instead.
        second_.cut_by_step = true;
        judge_second();
        second_.cut_by_step = true;
    }
    const Duration step = sample.clock_steps - std::exchange(clock_steps_, sample.clock_steps);
    judged_until_ = {};
    for (Watch& watch : watches_)
        watch.recorded_since += step;
}

// A file has no samples for its empty seconds.
void Triggers::pass_lull(Duration length) {
    const Time start = now_;
    for (Watch& watch : watches_) {
        const Trigger& trigger = watch.trigger;
        if (trigger.meter == Meter::incidents)
            continue;
        now_ = start;
        watch.gauge.measure_lull(trigger, start, length, hosts_);
        // A rule on silence fires within the lull, at the time when it would have fired live.
        const Duration due =
            std::max(trigger.sustain - watch.gauge.time_met(), cooldown_left(watch));
        const Duration wait = trigger.below ? std::clamp(due, Duration{}, length) : length;
        now_ = start + std::max(trigger.below ? wait : Duration{}, one_second);
        judge_number(watch, wait);
        if (wait < length)
            judge_number(watch, length - wait);
    }
}

void Triggers::judge_second() {
    if (second_.samples.empty())
        return;
    hosts_.update();
    for (Watch& watch : watches_)
        if (watch.trigger.meter != Meter::incidents &&
            watch.gauge.measure(watch.trigger, second_, hosts_))
            judge_number(watch, second_.length);
    second_ = {};
}

void Triggers::judge_number(Watch& watch, Duration elapsed) {
    watch.gauge.note_parties(watch.trigger, second_, watch.excursions.empty());
    judge(watch, nullptr, watch.gauge.step(watch.trigger, elapsed));
}

void Triggers::judge_incident(Watch& watch, const IncidentPtr& incident) {
    const Trigger& trigger = watch.trigger;
    const incidents::Announced announced = incidents_.announced(incident->id);
    const auto known = watch.excursions.find(incident->id);
    const ExcursionState state = known != watch.excursions.end() ? known->second : ExcursionState{};
    // An earlier exec= may have applied a rule that has proved harmful, so it is undone at once.
    if (state.fired > 0 && state.fired < announced.withdrawal)
        programs_.end(state_of(watch, incident));
    const bool is_news = state.due < announced.count;
    judge(watch, incident,
          {.holds = is_news && !incident->is_over &&
                    incident->latest - incident->start >= trigger.sustain &&
                    is_met(open_incidents(trigger), trigger),
           .is_news = is_news,
           .is_over = incident->is_over});
}

/// `incident` is null for a rule on a number.
void Triggers::judge(Watch& watch, const IncidentPtr& incident, Condition condition) {
    const std::uint64_t id = incident ? incident->id : 0;
    const bool is_armed = !watch.excursions.contains(id);
    const bool is_due =
        condition.holds && (is_armed || condition.is_news) && cooldown_left(watch) <= timing_slack;
    if (is_armed && !is_due)
        return;
    ExcursionState& state = watch.excursions[id];
    if (is_due) {
        state.is_waiting = true;
        state.due = incident ? incidents_.announced(id).count : 0;
        watch.last_firing = now_ - clock_steps_;
    }
    // When an incident ends, a firing cannot wait for its turn, since it would get no later chance.
    if (state.is_waiting &&
        (!incident || condition.is_over || take_turn(watch.trigger, *incident))) {
        state = {.due = state.due, .fired = state.due};
        fire(watch, incident);
    }
    if (condition.is_over) {
        const Firing ending = state_of(watch, incident);
        events_.raise(rearming_event(ending));
        captures_.conclude(ending);
        watch.excursions.erase(id);
        watch.gauge.rearm();
    }
}

Duration Triggers::cooldown_left(const Watch& watch) const {
    return watch.last_firing ? *watch.last_firing + watch.trigger.cooldown - (now_ - clock_steps_)
                             : Duration{};
}

bool Triggers::take_turn(const Trigger& trigger, const Incident& incident) {
    return !takes_turns_ || !trigger.captures ||
           turns_taken_[incident.kind->role]++ < most_in_a_second;
}

void Triggers::fire(Watch& watch, const IncidentPtr& incident) {
    const Trigger& trigger = watch.trigger;
    Firing firing = state_of(watch, incident);
    firing.expression = watch.expression;
    firing.selection.mark = mark_of(watch.expression, config_->recording);
    if (incident) {
        firing.onset =
            std::max(incidents_.announced(incident->id).onset, now_ - trigger.sustain - host_span);
        firing.from = firing.onset - trigger.before;
        if (!incident->kind->is_volumetric && watch.expression.empty())
            firing.selection.hosts = {incident->network};
    } else {
        watch.gauge.explain(firing, second_);
        // If its victim is under a flood, the firing joins that incident. The incident's own
        // triggers may have just given it a capture, so its record is fetched anew.
        current_ = incidents_.current();
        const auto flood = std::ranges::find_if(current_, [&](const IncidentPtr& each) {
            return each->kind->is_volumetric && !each->is_over &&
                   std::ranges::any_of(firing.blame.victims,
                                       std::bind_front(&Network::overlaps, each->network));
        });
        firing.incident = flood != current_.end() ? *flood : nullptr;
    }
    firing.from = std::max(firing.from, watch.recorded_since);

    const std::uint64_t id = firing.incident_id();
    const std::string file = captures_.begin(std::move(firing));
    if (id != 0)
        incidents_.note_firing(id, trigger.name, file);
}

/// What a firing and the end of an excursion both tell.
Firing Triggers::state_of(const Watch& watch, const IncidentPtr& incident) const {
    Firing state{.trigger = watch.trigger,
                 .sysname = config_->sysname,
                 .time = now_,
                 .value = open_incidents(watch.trigger),
                 .incident = incident};
    if (incident)
        state.blame = blame_of(*incident);
    else
        watch.gauge.state_value(state);
    return state;
}

double Triggers::open_incidents(const Trigger& trigger) const {
    return static_cast<double>(std::ranges::count_if(current_, [&](const IncidentPtr& incident) {
        return incident->kind->fires(trigger) && !incident->is_over;
    }));
}

} // namespace weir::sensor
