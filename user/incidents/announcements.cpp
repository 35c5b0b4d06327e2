// The part of Incidents that raises an incident's events, from its beginning to its end.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/common/text.hpp"
#include "user/incidents/incidents.hpp"

namespace weir::incidents {
namespace {

using namespace std::chrono_literals;

/// A flood begins or changes in the middle of a second, so that second understates its rate. An
/// event that states a rate therefore waits for the end of the next second. The 100 ms allow for a
/// live sample that ends a moment early.
constexpr Duration measuring_time = 2s - 100ms;

/// Each `changed` event is a notice and a firing, and an attacker can change a flood at will.
constexpr Duration least_between_changes = 10s;

std::string opening_text(const Incident& incident) {
    return fmt::format("{}: {}{}", incident.title(), incident.evidence,
                       incident.kind->is_volumetric ? "; " + incident.peak.text() : "");
}

std::string change_text(const Incident& incident, const std::vector<std::string>& changes) {
    return fmt::format("{}, {}: {}; at up to {}", incident.title(), fmt::join(changes, " and "),
                       incident.evidence, incident.peak.text());
}

std::string closing_text(const Incident& incident, const Incident* successor, bool is_dry_run) {
    if (successor != nullptr)
        return fmt::format("{}, goes on as a part of {}", incident.title(), successor->title());
    if (!incident.kind->is_suspect)
        return fmt::format("{}, is no longer followed, as nobody has tried since {}: {}",
                           incident.title(), iso_time(incident.latest), incident.evidence);
    return fmt::format("{}, is over after {}: {}; {} in all, at up to {}{}", incident.title(),
                       rough_duration(incident.latest - incident.start), incident.evidence,
                       si_quantity(static_cast<double>(incident.traffic.bytes), "B"),
                       incident.peak.text(),
                       incident.blocked > 0 ? "; " + blocked_text(incident.blocked) +
                                                  (is_dry_run ? " in a dry run" : "")
                                            : "");
}

/// An incident's own events name only the host or network that it is about.
Blame subject_as_blame(const Incident& incident) {
    return incident.is_of_victim() ? Blame{.victims = {incident.network}}
                                   : Blame{.culprits = {incident.network}};
}

} // namespace

/// Notes whether the incident is new or has changed. A change began `age` before this sample.
void Incidents::note_news(Entry& entry, Duration age) const {
    const IncidentPtr& announced = entry.announced.record;
    if (!announced)
        entry.news_since = entry.record->start - sample_->clock_steps;
    else if (!entry.news_since && !entry.tracker->changes(*announced, *entry.record).empty())
        entry.news_since = sample_second() - age - sample_->clock_steps;
}

void Incidents::announce_if_due(Entry& entry, bool is_last) {
    const Time now = sample_->steady_end();
    const bool can_wait = entry.record->kind->is_volumetric && !is_last && !sample_->before_pause;
    if (!entry.news_since || now < entry.next_change ||
        (can_wait && now - *entry.news_since < measuring_time))
        return;
    // A change may have passed while it waited, as when a new vector proves to be slight.
    const IncidentPtr& announced = entry.announced.record;
    if (announced && entry.tracker->changes(*announced, *entry.record).empty())
        entry.news_since.reset();
    else
        announce(entry);
}

void Incidents::announce(Entry& entry) {
    Announced& announced = entry.announced;
    const bool is_change = announced.count > 0;
    Incident record = *entry.record;
    raise_peak(record, entry.latest_second);
    std::string text = is_change
                           ? change_text(record, entry.tracker->changes(*announced.record, record))
                           : opening_text(record);
    const bool withdraws = entry.tracker->prepare_event(record, *sample_);
    update(entry, std::move(record));
    events_.push_back({.time = sample_->start + sample_->length,
                       .kind = is_change ? KnownKind("changed") : entry.record->kind->opening_event,
                       .text = std::move(text),
                       .incident_id = entry.record->id,
                       .blame = subject_as_blame(*entry.record),
                       .incident = entry.record});

    announced = {announced.count + 1,
                 is_change ? *entry.news_since + sample_->clock_steps : entry.record->start,
                 entry.record, withdraws ? announced.count + 1 : announced.withdrawal};
    entry.news_since.reset();
    if (is_change)
        entry.next_change = sample_->steady_end() + least_between_changes;
}

void Incidents::close(Entry& entry, const Incident* successor) {
    if (entry.record->is_over)
        return;
    if (entry.announced.count == 0)
        announce(entry);
    Incident record = *entry.record;
    record.is_over = true;
    entry.tracker->prepare_event(record, *sample_);
    const Time time =
        std::min(record.latest + entry.idle_timeout, sample_->start + sample_->length);
    end(entry, record,
        {time, KnownKind("cleared"),
         closing_text(record, successor, sample_->config->block == BLOCKING_DRY_RUN)});
}

void Incidents::note_recovery(const Finding& finding) {
    for (Entry& entry : entries_) {
        if (entry.record->is_over || !entry.record->subject().is_same(finding.subject()))
            continue;
        Incident record = *entry.record;
        record.is_over = true;
        end(entry, record,
            {sample_->start + sample_->length, KnownKind("recovered"),
             fmt::format("{}, is over after {}: {}", record.title(),
                         rough_duration(record.latest - record.start), finding.evidence)});
    }
}

/// `event` has its time, kind and text.
void Incidents::end(Entry& entry, const Incident& record, Event event) {
    entry.news_since.reset();
    note_absent(record.subject(), {entry.quiet_since});
    update(entry, record);
    event.file = record.file;
    event.incident_id = record.id;
    event.blame = subject_as_blame(record);
    event.incident = entry.record;
    events_.push_back(std::move(event));
}

} // namespace weir::incidents
