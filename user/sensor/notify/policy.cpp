#include "user/sensor/notify/policy.hpp"

#include <fmt/format.h>

#include "user/sensor/notify/message.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

/// The limit for each trigger, and for each kind of fault. Incidents have their Budget.
constexpr TokenBucket for_each_other(10, 5min);

std::string subject_of(const Incident& incident) {
    return fmt::format("incident {}", incident.id);
}

/// The capture that a trigger began for the incident in these events, if any did.
std::string capture_of(const Incident& incident, const std::vector<Event>& events) {
    const auto firing = std::ranges::find_if(events, [&](const Event& event) {
        return event.incident_id == incident.id && event.phase() == Phase::begins &&
               !event.file.empty();
    });
    return firing != events.end() ? firing->file : "";
}

/// For an incident whose own `suspect` event has got no notice.
Event belated_beginning(Time time, const IncidentPtr& incident) {
    return {.time = time,
            .kind = KnownKind("suspect"),
            .text = state_of(*incident),
            .incident_id = incident->id,
            .incident = incident};
}

} // namespace

std::vector<Notice> NoticePolicy::add(const Sample& sample) {
    now_ = sample.steady_end();
    date_ = sample.start + sample.length;
    has_receivers_ = !sample.config->receivers.empty();
    notices_ = feed_.add(sample);
    for (Event event : sample.events) {
        if (event.is_expected && event.kind == "omitted")
            summary_.note_omission();
        if (event.is_expected || !event_kind(event.kind).is_news)
            continue;
        // The incident's triggers fired after the event, so only its latest record has a capture.
        for (const IncidentPtr& latest : sample.incidents)
            if (latest->id == event.incident_id)
                event.incident = latest;
        if (event.phase() == Phase::changes) // The record names only its first capture.
            event.file = capture_of(*event.incident, sample.events);
        if (event_kind(event.kind).of_incident)
            add_incident_event(std::move(event));
        else
            add_other_event(std::move(event));
    }
    for (const IncidentPtr& incident : sample.incidents)
        follow_summed(incident);
    add_summaries(false);
    return std::exchange(notices_, {});
}

std::vector<Notice> NoticePolicy::finish() {
    add_summaries(true);
    return std::exchange(notices_, {});
}

// Changes and the end are told if the beginning was, whatever the limits say. An incident that
// began before a restart is not in `open_`, and has to pass the limits.
void NoticePolicy::add_incident_event(Event event) {
    const IncidentPtr incident = event.incident;
    const std::string subject = subject_of(*incident);
    const auto known = open_.find(subject);
    const bool is_known = known != open_.end();
    if (event.phase() == Phase::ends) {
        if (is_known ? open_.extract(known).mapped() == Status::told : admit(*incident))
            tell(std::move(event), subject);
    } else if (is_known && known->second == Status::told) {
        tell(std::move(event), subject);
    } else if (admit(*incident)) {
        open_[subject] = Status::told;
        tell(is_known ? belated_beginning(event.time, incident) : std::move(event), subject);
    } else if (incident->budget->is_background()) {
        open_[subject] = Status::summed;
        summary_.add(*incident, now_);
    } else {
        open_[subject] = Status::omitted;
    }
}

void NoticePolicy::add_other_event(Event event) {
    const std::string subject = event.trigger.empty() ? event.kind : "trigger " + event.trigger;
    TokenBucket& bucket = for_others_.try_emplace(subject, for_each_other).first->second;
    if (event.phase() == Phase::ends) {
        const auto known = open_.extract(subject);
        if (known ? known.mapped() == Status::told : admit(bucket))
            tell(std::move(event), subject);
    } else if (event.phase() == Phase::begins) {
        Status& status = open_.try_emplace(subject, Status::omitted).first->second;
        if (admit(bucket)) {
            status = Status::told;
            tell(std::move(event), subject);
        }
    } else if (admit(bucket)) {
        tell(std::move(event), subject);
    }
}

void NoticePolicy::follow_summed(const IncidentPtr& incident) {
    const auto known = open_.find(subject_of(*incident));
    if (known == open_.end()) {
        // A sweep that began before a restart was in the summary that the last run sent.
        if (incident->budget->notices == 0 && !incident->is_over)
            open_.emplace(subject_of(*incident), Status::summed);
    } else if (known->second == Status::summed && incident->budget->is_background()) {
        summary_.update(*incident);
    } else if (known->second == Status::summed) {
        // A sweeper that turns to the ports of one host keeps its incident, so the detector raises
        // no event. This makes one for the notice.
        add_incident_event(belated_beginning(date_, incident));
    }
}

void NoticePolicy::add_summaries(bool is_last) {
    if (std::optional<std::string> text = summary_.take(now_, is_last))
        tell({date_, KnownKind("summary"), std::move(*text)}, "summary");
    if (const std::uint64_t count = omissions_.take(now_, is_last))
        tell({date_, KnownKind("omitted"),
              fmt::format("too many events for a notice each, so {} got none; the log and "
                          "`weir dump --list events` have them all",
                          count)},
             "omitted notices");
}

bool NoticePolicy::admit(const Incident& incident) {
    const Budget& budget = *incident.budget;
    TokenBucket& bucket =
        for_incidents_.try_emplace(&budget, budget.notices, budget.interval).first->second;
    return budget.is_background() ? bucket.take(now_) : admit(bucket);
}

/// Counts a refusal for the `omitted` notice.
bool NoticePolicy::admit(TokenBucket& bucket) {
    const bool admitted = bucket.take(now_);
    if (!admitted && has_receivers_) {
        omissions_.add(now_);
        ++omitted_;
    }
    return admitted;
}

void NoticePolicy::tell(Event event, std::string subject) {
    const Phase phase = event.phase();
    notices_.push_back({.event = std::move(event), .subject = std::move(subject), .phase = phase});
}

} // namespace weir::sensor
