#include "user/sensor/triggers/verdicts.hpp"

#include <algorithm>

#include "user/lists/metrics.hpp"
#include "user/sensor/capture/recording.hpp"
#include "user/sensor/triggers/host_meter.hpp"

namespace weir::sensor {
namespace {

/// A firing with a capture may wait for the disk to name a file, so only this many begin in a
/// second.
constexpr std::size_t most_in_a_second = 4;

bool is_about(const Trigger& trigger, const Incident& incident) {
    if (trigger.meter != Meter::incidents)
        return false;
    const lists::Scope scope = lists::scope_of(trigger);
    if (scope == lists::Scope::floods)
        return incident.concern == Concern::flood;
    return scope == lists::Scope::all || incident.kind.ends_with("-scan");
}

/// A flood's sources are mostly made up, or are reflectors. Only a large one is named.
Blame blame_of(const Incident& incident) {
    constexpr std::uint64_t culprit_share = 10;
    Blame blame;
    (incident.concern == Concern::flood ? blame.victims : blame.culprits)
        .push_back(incident.sender);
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

/// The configuration's trigger of that name, if it is one on incidents such as this; else null.
const Trigger* trigger_for(const Config& config, const std::string& name,
                           const Incident& incident) {
    const auto trigger = std::ranges::find(config.triggers, name, &Trigger::name);
    return trigger != config.triggers.end() && is_about(*trigger, incident) ? &*trigger : nullptr;
}

} // namespace

void Verdicts::judge(const Sample& sample, bool is_last) {
    current_ = incidents_.current();
    flood_turns_ = other_turns_ = sample.replayed ? SIZE_MAX : most_in_a_second;
    if (config_ == nullptr)
        resume(sample);
    if (std::exchange(config_, sample.config) != sample.config)
        end_removed(sample);
    for (const Trigger& trigger : config_->triggers)
        for (const IncidentPtr& incident : current_)
            if (is_about(trigger, *incident))
                judge(trigger, incident, sample, is_last);
}

/// After a restart, notes which triggers have already fired for the open incidents. Any other
/// firing in the journal has lost its incident or its trigger, so its exec_end= runs.
void Verdicts::resume(const Sample& sample) {
    for (const IncidentPtr& incident : current_)
        for (const std::string& name : incident->triggers) {
            const Trigger* trigger = trigger_for(*sample.config, name, *incident);
            if (trigger == nullptr)
                continue;
            excursions_[{name, incident->id}] = {*trigger, 1, 1};
            // A folder from weir 0.1.0 has no journal, so only the incident says what to undo.
            if (!programs_.found_journal()) {
                Firing firing = firing_for(*trigger, incident, sample);
                firing.trigger.exec.clear();
                programs_.start(programs_.enqueue(firing, ""), firing.blame, incident->file);
            }
        }
    programs_.end_unless([this](const Excursion& each) { return excursions_.contains(each); });
}

/// Runs exec_end= for triggers that a reload has removed, or whose new rule is not about the
/// incident.
void Verdicts::end_removed(const Sample& sample) {
    for (const IncidentPtr& incident : current_)
        std::erase_if(excursions_, [&](const auto& excursion) {
            const auto& [name, id] = excursion.first;
            if (id != incident->id || trigger_for(*config_, name, *incident) != nullptr)
                return false;
            captures_.conclude(firing_for(excursion.second.trigger, incident, sample));
            return true;
        });
}

void Verdicts::judge(const Trigger& trigger, const IncidentPtr& incident, const Sample& sample,
                     bool is_last) {
    const Excursion excursion{trigger.name, incident->id};
    const detect::Announced announced = incidents_.announced(incident->id);
    State state = excursions_.contains(excursion) ? excursions_.at(excursion) : State{trigger};
    if (state.due < announced.count && is_due(trigger, *incident, sample.steady_end())) {
        state.due = announced.count;
        last_firings_[trigger.name] = sample.steady_end();
    }

    // An earlier exec= may have applied the rule that has proved harmful, so it is undone at once.
    if (state.fired > 0 && state.fired < announced.withdrawal)
        programs_.end(firing_for(trigger, incident, sample));

    // A firing does not wait for its turn if the incident or the run is ending, since it would get
    // no later chance.
    if (state.fired < state.due &&
        (take_turn(trigger, *incident) || incident->is_over || is_last)) {
        state.fired = state.due;
        const std::string file = captures_.begin(firing_for(trigger, incident, sample));
        incidents_.note_firing(incident->id, trigger.name, file);
    }
    if (state.due > 0 && !incident->is_over) {
        excursions_[excursion] = std::move(state);
    } else if (state.due > 0) {
        const Firing ending = firing_for(trigger, incident, sample);
        events_.raise(rearming_event(ending));
        captures_.conclude(ending);
        excursions_.erase(excursion);
    }
}

bool Verdicts::is_due(const Trigger& trigger, const Incident& incident, Time now) const {
    const auto last = last_firings_.find(trigger.name);
    return !incident.is_over && incident.latest - incident.start >= trigger.sustain &&
           (last == last_firings_.end() || now - last->second >= trigger.cooldown) &&
           is_met(static_cast<double>(open_incidents(trigger)), trigger);
}

// Floods have turns of their own, so that scans never keep a flood's firing waiting.
bool Verdicts::take_turn(const Trigger& trigger, const Incident& incident) {
    std::size_t& turns = incident.concern == Concern::flood ? flood_turns_ : other_turns_;
    if (!trigger.captures)
        return true;
    if (turns == 0)
        return false;
    --turns;
    return true;
}

std::size_t Verdicts::open_incidents(const Trigger& trigger) const {
    return std::ranges::count_if(current_, [&](const IncidentPtr& incident) {
        return is_about(trigger, *incident) && !incident->is_over;
    });
}

Firing Verdicts::firing_for(const Trigger& trigger, const IncidentPtr& incident,
                            const Sample& sample) const {
    Firing firing{.trigger = trigger,
                  .sysname = sample.config->sysname,
                  .time = sample.start + sample.length,
                  .onset = incidents_.announced(incident->id).onset,
                  .value = static_cast<double>(open_incidents(trigger)),
                  .blame = blame_of(*incident),
                  .incident = incident,
                  .expression = capture_expression(trigger)};
    firing.selection.mark = mark_of(firing.expression, sample.config->recording);
    // A flood's capture is of all packets, since what it does to the rest matters too.
    if (incident->concern != Concern::flood && firing.expression.empty())
        firing.selection.hosts = {incident->sender};
    firing.onset = std::max(firing.onset, firing.time - trigger.sustain - host_span);
    firing.from = firing.onset - trigger.before;
    return firing;
}

} // namespace weir::sensor
