// The part of Incidents that decides when to raise the events `suspect` and `changed`. To raise one
// of those is to announce the incident.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/detect/flood/change.hpp"
#include "user/detect/incidents.hpp"
#include "user/detect/suspects.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// A flood begins or changes in the middle of a second, so that second understates its rate. The
/// event therefore waits for the end of the next second. The 100 ms allow for a live sample that
/// ends a moment early.
constexpr Duration measuring_time = 2s - 100ms;

/// Each `changed` event is a notice and a firing, and an attacker can change a flood at will.
constexpr Duration least_between_changes = 10s;

std::string opening_text(const Incident& incident) {
    return fmt::format("{}: {}{}", incident.title(), incident.evidence,
                       incident.concern == Concern::flood ? "; " + incident.peak.text() : "");
}

std::string change_text(const Incident& before, const Incident& now, bool withdraws_filter) {
    std::vector<std::string> changes = changes_between(before, now);
    if (withdraws_filter)
        changes.emplace_back("needs its earlier filter removed, which has proved harmful");
    return fmt::format("{}, {}: {}; at up to {}", now.title(), fmt::join(changes, " and "),
                       now.evidence, now.peak.text());
}

} // namespace

/// Works out the filter anew, and checks that the rules announced so far are still harmless.
FloodFilter Incidents::review_filter(Case& open) const {
    Mitigation now = mitigation_of(open.attack, *sample_->config, open.earlier);
    if (!open.offered)
        open.offered = std::move(now.rules);
    else if (open.announced.count > 0 && have_proved_harmful(*open.offered, open.attack))
        open.offered_do_harm = true;
    return std::move(now.filter);
}

/// Notes whether the flood is new or has changed, and in which second that began.
void Incidents::note_news(Case& open, const Attack& attack) const {
    open.latest_second = attack.by_age.front() + attack.unjudged;
    const IncidentPtr& announced = open.announced.record;
    const std::chrono::seconds oldest(attack.by_age.size() - 1);
    if (!announced)
        open.news_since = open.record->start - sample_->clock_steps;
    else if (!open.news_since &&
             (open.offered_do_harm || !changes_between(*announced, *open.record).empty()))
        open.news_since = sample_second() - oldest - sample_->clock_steps;
}

void Incidents::announce_if_due(Case& open, bool is_last) {
    const Time now = sample_->steady_end();
    if (open.news_since && now >= open.next_change &&
        (now - *open.news_since >= measuring_time || is_last || sample_->before_pause))
        announce(open);
}

void Incidents::announce(Case& open) {
    Incident record = *open.record;
    raise_peak(record, open.latest_second);
    if (!open.attack.flows.empty()) { // The triggers pass the filter on, so it must be up to date.
        Mitigation now = mitigation_of(open.attack, *sample_->config, open.earlier);
        record.filter = std::move(now.filter);
        if (!open.offered || open.offered_do_harm || open.announced.count == 0)
            open.offered.emplace();
        std::ranges::move(now.rules, std::back_inserter(*open.offered));
    }
    update(open, std::move(record));

    Announced& announced = open.announced;
    const IncidentPtr before = std::exchange(announced.record, open.record);
    const bool withdraws = std::exchange(open.offered_do_harm, false);
    events_.push_back({.time = sample_->start + sample_->length,
                       .kind = before ? KnownKind("changed") : KnownKind("suspect"),
                       .text = before ? change_text(*before, *open.record, withdraws)
                                      : opening_text(*open.record),
                       .incident_id = open.record->id,
                       .incident = open.record});
    ++announced.count;
    announced.onset = before ? *open.news_since + sample_->clock_steps : open.record->start;
    announced.withdrawal = withdraws ? announced.count : announced.withdrawal;
    open.news_since.reset();
    if (before)
        open.next_change = sample_->steady_end() + least_between_changes;
}

} // namespace weir::detect
