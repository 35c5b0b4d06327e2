#include "user/sensor/triggers/verdicts.hpp"

#include <algorithm>

#include "user/lists/metrics.hpp"
#include "user/sensor/capture/recording.hpp"
#include "user/sensor/triggers/host_meter.hpp"

namespace weir::sensor {
namespace {

/// Each may wait for the disk to name a file, and starts a program. The rest wait their turn.
constexpr std::size_t most_in_a_second = 4;

bool is_about(const Trigger& trigger, const Incident& incident) {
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

Firing firing_for(const Trigger& trigger, const IncidentPtr& incident, std::size_t count,
                  const Sample& sample) {
    Firing firing{.trigger = trigger,
                  .sysname = sample.config->sysname,
                  .time = sample.start + sample.length,
                  .onset = incident->start,
                  .value = static_cast<double>(count),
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

} // namespace

void Verdicts::judge(const Sample& sample) {
    const std::vector<IncidentPtr> incidents = incidents_.current();
    const std::size_t most = sample.replayed ? SIZE_MAX : most_in_a_second;
    std::size_t flood_turns = most, other_turns = most;
    for (const Trigger& trigger : sample.config->triggers) {
        if (trigger.meter != Meter::incidents)
            continue;
        const std::size_t count = std::ranges::count_if(incidents, [&](const IncidentPtr& each) {
            return is_about(trigger, *each) && !each->is_over;
        });
        for (const IncidentPtr& incident : incidents) {
            const bool has_fired = std::ranges::count(incident->triggers, trigger.name) > 0;
            // Floods have turns of their own, so that scans keep none waiting.
            std::size_t& turns = incident->concern == Concern::flood ? flood_turns : other_turns;
            if (has_fired && incident->is_over) {
                endings_.push_back(firing_for(trigger, incident, count, sample));
            } else if (!has_fired && turns > 0 && is_met(static_cast<double>(count), trigger) &&
                       is_due(trigger, *incident, sample.steady_end())) {
                --turns;
                last_firings_[trigger.name] = sample.steady_end();
                const std::string file =
                    captures_.begin(firing_for(trigger, incident, count, sample));
                incidents_.note_firing(incident->id, trigger.name, file);
            }
        }
    }
    for (std::size_t ended = 0; ended < most && !endings_.empty(); ++ended)
        rearm_next();
}

void Verdicts::finish() {
    while (!endings_.empty())
        rearm_next();
}

bool Verdicts::is_due(const Trigger& trigger, const Incident& incident, Time now) const {
    const auto last = last_firings_.find(trigger.name);
    return is_about(trigger, incident) && !incident.is_over &&
           incident.latest - incident.start >= trigger.sustain &&
           (last == last_firings_.end() || now - last->second >= trigger.cooldown);
}

void Verdicts::rearm_next() {
    Firing& ending = endings_.front();
    events_.raise(rearming_event(ending));
    captures_.conclude(std::move(ending));
    endings_.pop_front();
}

} // namespace weir::sensor
