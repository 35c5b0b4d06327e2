#include "user/detect/incidents.hpp"

#include <fmt/format.h>

#include "user/common/text.hpp"
#include "user/detect/evidence.hpp"
#include "user/detect/flood/change.hpp"
#include "user/detect/scan/estimates.hpp"
#include "user/detect/suspects.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// A shorter pause does not end an incident. A slow offender gets `gaps_of_rest` of its own gaps.
constexpr Duration flood_rest = 30s, least_rest = 60s, longest_rest = 1h;
constexpr int gaps_of_rest = 4;

/// After a longer stop, whatever goes on is a new incident.
constexpr Duration longest_stop = 10min;

// For each Concern:
constexpr std::size_t most_open = 100;
constexpr TokenBucket openings(most_open, 1min);

constexpr std::size_t most_absent = 16384;

bool is_flood(const Offence& suspect) {
    return suspect.kind == flood_target.name;
}

std::pair<Network, bool> subject_of(const Offence& offence) {
    return {offence.sender, offence.kind == guessing.name};
}

std::string closing_text(const Incident& incident) {
    return fmt::format("{}, is over after {}: {}; {} in all, at up to {}", incident.title(),
                       rough_duration(incident.latest - incident.start), incident.evidence,
                       si_quantity(static_cast<double>(incident.traffic.bytes), "B"),
                       incident.peak.text());
}

} // namespace

Incidents::Incidents(EarlierIncidents earlier)
    : stored_(std::move(earlier.stored)), buckets_(concerns, openings), last_id_(earlier.last_id) {}

std::vector<Event> Incidents::add(const Sample& sample, bool is_last) {
    std::erase_if(cases_, [](const Case& each) { return each.record->is_over; });
    if (std::exchange(sample_, &sample) == nullptr)
        resume();
    if (sample.clock_steps != clock_steps_)
        follow_step();
    // Before the new signs, since a file has no samples for its empty seconds.
    for (Case& open : cases_)
        if (sample.steady_start() - open.quiet_since >= open.rest)
            close(open);

    if (sample.config->lists_suspects()) {
        for (const Attack& attack : sample.findings.attacks)
            add_attack(attack);
        for (const Offence& offence : offences())
            add_offence(offence);
    }

    for (Case& open : cases_) {
        announce_if_due(open, is_last);
        open.latest_second = {};
    }

    // What goes on when a file ends stays open, as the next file may continue it.
    for (Case& open : cases_)
        if (is_last && sample.replayed && sample.steady_end() - open.quiet_since > 2s)
            close(open);
    if (const std::uint64_t count = omissions_.take(sample.steady_end(), is_last))
        events_.push_back({.time = sample.start + sample.length,
                           .kind = KnownKind("omitted"),
                           .text = fmt::format("{} got no incident, as there were too many; the "
                                               "list of suspects still names them",
                                               amount(count, "more suspect")),
                           .is_expected = !std::exchange(omitted_news_, false)});
    return std::exchange(events_, {});
}

std::vector<IncidentPtr> Incidents::current() const {
    std::vector<IncidentPtr> records;
    std::ranges::transform(cases_, std::back_inserter(records), &Case::record);
    return records;
}

Announced Incidents::announced(std::uint64_t id) const {
    return std::ranges::find(cases_, id, [](const Case& each) { return each.record->id; })
        ->announced;
}

void Incidents::note_firing(std::uint64_t id, const std::string& trigger, const std::string& file) {
    Case& open = *std::ranges::find(cases_, id, [](const Case& each) { return each.record->id; });
    Incident record = *open.record;
    if (std::ranges::count(record.triggers, trigger) == 0)
        record.triggers.push_back(trigger);
    record.file = record.file.empty() ? file : record.file;
    update(open, std::move(record));
}

void Incidents::resume() {
    for (Incident& record : std::exchange(stored_, {})) {
        const Duration stop = sample_->start - record.latest;
        // The file may be of an earlier time.
        if (record.is_over || (stop < -1s && sample_->replayed)) {
            stored_.push_back(std::move(record));
            continue;
        }
        record.concern = concern_of(record);
        Case& open = cases_.emplace_back(Case{.record = std::make_shared<const Incident>(record),
                                              .quiet_since = sample_->steady_start(),
                                              .rest = is_flood(record) ? flood_rest : least_rest,
                                              .attack = {record.sender},
                                              .earlier = static_cast<const Suspect&>(record)});
        open.announced = {1, record.start, open.record};
        if (std::chrono::abs(stop) > longest_stop)
            close(open);
    }
}

// A live clock has been put right. A file goes on with other traffic.
void Incidents::follow_step() {
    const Duration step = sample_->clock_steps - std::exchange(clock_steps_, sample_->clock_steps);
    for (Case& open : cases_) {
        Incident record = *open.record;
        record.start += step;
        record.latest += step;
        open.announced.onset += step;
        open.seconds.clear();
        sample_->replayed ? close(open) : update(open, std::move(record));
    }
}

void Incidents::add_attack(const Attack& attack) {
    std::vector<Case*> overlapped;
    for (Case& each : cases_)
        if (is_flood(*each.record) && !each.record->is_over &&
            each.record->sender.overlaps(attack.target))
            overlapped.push_back(&each);
    Case* open = overlapped.empty() ? admit({attack.target, false}, Concern::flood) : overlapped[0];
    if (open == nullptr)
        return;
    if (overlapped.empty())
        open->attack.target = attack.target;
    else if (would_hide_a_vector(open->attack, attack, *open->record))
        open->begin_wave();
    merge_attack(open->attack, attack);
    open->rest = flood_rest;

    Incident record = *open->record;
    // The target's usual noise in the seconds before is not the flood's beginning.
    constexpr std::uint64_t noise = 50;
    const std::uint64_t most = std::ranges::max(attack.by_age, {}, &Counter::packets).packets;
    for (std::size_t age = 0; age < attack.by_age.size(); ++age)
        if (attack.by_age[age].packets * noise >= most)
            count(*open, record, std::chrono::seconds(age), attack.by_age[age]);

    // A filter is dear to work out, and the longer a flood lasts, the less it changes.
    const bool is_due = sample_->steady_end() >= open->filter_due;
    if (is_due)
        open->filter_due =
            sample_->steady_end() + std::min<Duration>((record.latest - record.start) / 4, 10s);
    Suspect suspect = suspect_of(
        open->attack, home_networks(*sample_->config, sample_->local_networks), open->earlier);
    suspect.filter = is_due ? review_filter(*open) : record.filter;
    static_cast<Suspect&>(record) = std::move(suspect);
    update(*open, std::move(record));

    note_news(*open, attack);
    for (std::size_t i = 1; i < overlapped.size(); ++i)
        close(*overlapped[i], open->record.get());
}

void Incidents::add_offence(const Offence& offence) {
    const Subject subject = subject_of(offence);
    const auto known = std::ranges::find_if(cases_, [&](const Case& each) {
        return !is_flood(*each.record) && !each.record->is_over &&
               subject_of(*each.record) == subject;
    });
    const auto absent = absent_.find(subject);
    // The detector remembers the attempts of an earlier incident, which are no part of this one.
    const bool is_back = absent != absent_.end() && !absent->second.was_omitted;
    const bool is_first = known == cases_.end() && !is_back;
    const Duration gap = known != cases_.end() ? sample_->steady_start() - known->quiet_since
                         : is_back             ? sample_->steady_start() - absent->second.latest
                                   : offence.span / std::max<std::int64_t>(offence.attempts, 1);
    Case* open = known != cases_.end() ? &*known : admit(subject, concern_of(offence));
    if (open == nullptr)
        return;
    open->rest = std::clamp(gaps_of_rest * gap, std::max(open->rest, least_rest), longest_rest);

    Incident record = *open->record;
    static_cast<Offence&>(record) = offence;
    if (record.concern == Concern::sweep && concern_of(offence) == Concern::port_scan &&
        has_room(Concern::port_scan))
        record.concern = Concern::port_scan;
    count(*open, record, {}, offence.fresh);
    record.traffic += offence.fresh;
    if (is_first) {
        constexpr std::uint64_t least_frame = 60;
        const Counter& fresh = offence.fresh;
        const std::uint64_t earlier =
            offence.attempts - std::min<std::uint64_t>(offence.attempts, fresh.packets);
        record.traffic +=
            {earlier, earlier * (fresh.packets > 0 ? fresh.bytes / fresh.packets : least_frame)};
        record.start -= offence.span;
    }
    update(*open, std::move(record));
    if (open->announced.count == 0)
        announce(*open);
}

/// The largest first, in case there is no room for all.
std::vector<Offence> Incidents::offences() {
    Findings all{.offences = sample_->findings.offences};
    if (sample_->findings.partial && sample_->steady_end() >= estimates_due_) {
        estimates_due_ = sample_->steady_end() + 5s; // It takes a pass over all hosts.
        Window window;
        window.add(*sample_);
        const Config& config = *sample_->config;
        std::ranges::move(estimate_scans(HostGraph(window.store()),
                                         {.suspects = config.suspects, .trusted = config.trusted},
                                         sample_->findings.attacks),
                          std::back_inserter(all.offences));
    }
    std::ranges::stable_sort(all.offences, std::greater{}, &Offence::count);
    return std::move(all.offences);
}

Concern Incidents::concern_of(const Offence& offence) const {
    if (is_flood(offence))
        return Concern::flood;
    const Config& config = *sample_->config;
    if (within(home_networks(config, sample_->local_networks), offence.sender.address))
        return Concern::home;
    if (offence.kind == guessing.name)
        return Concern::guessing;
    // A few ports on each of many hosts can make a `port-scan` too, so the count of ports on one
    // host decides. An estimate or a stored incident has no such count, and is judged by its kind
    // alone.
    const auto& [host, ports] = offence.most_scanned;
    if (ports == 0)
        return offence.kind == port_scan.name ? Concern::port_scan : Concern::sweep;
    // Without a `home` line, any host behind a mirror or a router may be ours.
    const bool is_ours = config.home.empty() || within(config.home, host);
    return is_ours && ports >= config.suspects.ports ? Concern::port_scan : Concern::sweep;
}

bool Incidents::has_room(Concern concern) const {
    const std::size_t open = std::ranges::count_if(cases_, [&](const Case& each) {
        return each.record->concern == concern && !each.record->is_over;
    });
    return open < most_open;
}

/// A blank incident, or null if there are too many.
Incidents::Case* Incidents::admit(const Subject& subject, Concern concern) {
    const Time now = sample_->steady_end();
    if (has_room(concern) && buckets_[static_cast<std::size_t>(concern)].take(now)) {
        absent_.erase(subject);
        Incident blank{.start = Time::max(), .latest = Time::min(), .concern = concern};
        return &cases_.emplace_back(Case{std::make_shared<const Incident>(std::move(blank))});
    }
    if (const auto known = absent_.find(subject); known == absent_.end() ||
                                                  !known->second.was_omitted ||
                                                  now - known->second.latest > longest_rest) {
        omissions_.add(now);
        ++omitted_;
        omitted_news_ |= !is_background(concern);
    }
    note_absent(subject, {now, true});
    return nullptr;
}

void Incidents::note_absent(const Subject& subject, Absent absent) {
    for (Duration kept = longest_rest; absent_.size() >= most_absent; kept /= 2)
        std::erase_if(absent_, [&](const auto& entry) {
            return sample_->steady_end() - entry.second.latest >= kept;
        });
    absent_[subject] = absent;
}

/// A sample is longer than a second if weir was held up.
std::int64_t Incidents::sample_seconds() const {
    return std::max(std::chrono::round<std::chrono::seconds>(sample_->length), 1s).count();
}

/// The second of the clock in which the sample begins.
Time Incidents::sample_second() const {
    return align_down(sample_->start + sample_->length / (2 * sample_seconds()), 1s);
}

void Incidents::raise_peak(Incident& record, Counter in_sample) const {
    record.peak = {
        std::max<std::uint64_t>(record.peak.pps, in_sample.packets / sample_seconds()),
        std::max<std::uint64_t>(record.peak.bps, 8 * in_sample.bytes / sample_seconds())};
}

/// Notes the times and the peak of traffic that passed `age` before the sample.
void Incidents::count(Case& open, Incident& record, Duration age, Counter traffic) const {
    const Time second = sample_second() - age, end = sample_->start + sample_->length;
    raise_peak(record, open.seconds[second] += traffic);
    record.start = std::min(record.start, second);
    record.latest = std::max(record.latest, std::min<Time>(second + sample_seconds() * 1s, end));
    open.quiet_since = record.latest - sample_->clock_steps;
    open.seconds.erase(open.seconds.begin(), open.seconds.lower_bound(second - flood_rest));
}

/// A file that is read again replaces its incidents.
std::uint64_t Incidents::id_for(const Incident& record) {
    const auto same = std::ranges::find_if(stored_, [&](const Incident& old) {
        return old.start <= record.latest && record.latest <= old.latest &&
               is_flood(old) == is_flood(record) && old.sender.overlaps(record.sender);
    });
    if (same == stored_.end())
        return ++last_id_;
    const std::uint64_t id = same->id;
    stored_.erase(same);
    return id;
}

void Incidents::update(Case& open, Incident record) {
    if (record.id == 0)
        record.id = id_for(record);
    open.record = std::make_shared<const Incident>(std::move(record));
}

void Incidents::close(Case& open, const Incident* successor) {
    if (open.record->is_over)
        return;
    if (open.announced.count == 0)
        announce(open);
    open.news_since.reset();
    Incident record = *open.record;
    record.is_over = true;
    if (!open.attack.flows.empty())
        record.filter = mitigation_of(open.attack, *sample_->config, open.earlier).filter;
    if (!is_flood(record))
        note_absent(subject_of(record), {open.quiet_since});
    update(open, std::move(record));
    events_.push_back(
        {.time = std::min(open.record->latest + open.rest, sample_->start + sample_->length),
         .kind = KnownKind("cleared"),
         .text = successor == nullptr ? closing_text(*open.record)
                                      : fmt::format("{}, goes on as a part of {}",
                                                    open.record->title(), successor->title()),
         .file = open.record->file,
         .incident_id = open.record->id,
         .incident = open.record});
}

namespace {

class FollowedSource final : public RelayedSource {
public:
    FollowedSource(std::unique_ptr<Source> source, bool announce)
        : RelayedSource(std::move(source)), announce_(announce) {}

private:
    void amend(Sample& sample, const Wait& wait) override {
        for (Event& event : incidents_.add(sample, wait.is_last || finished())) {
            if (event.incident == nullptr)
                sample.warnings.push_back(event.text);
            if (announce_)
                sample.events.push_back(std::move(event));
        }
        sample.incidents = incidents_.current();
    }

    Incidents incidents_;
    bool announce_;
};

} // namespace

std::unique_ptr<Source> with_incidents(std::unique_ptr<Source> source, bool announce) {
    return std::make_unique<FollowedSource>(std::move(source), announce);
}

} // namespace weir::detect
