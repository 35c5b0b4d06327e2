// Follows each suspect or outage from its first sign to its end. This folder knows the properties
// of an AlarmKind, and never the name of one.
#pragma once

#include <map>
#include <memory>

#include "user/common/token_bucket.hpp"
#include "user/detect/tracker.hpp"
#include "user/model/source.hpp"

namespace weir::incidents {

/// What a sensor needs of its earlier runs.
struct EarlierIncidents {
    /// The open incidents. For a capture file it has the ended ones too, since the file may be read
    /// again.
    std::vector<Incident> stored;
    std::uint64_t last_id = 0;
};

/// To announce an incident is to raise its opening event, or later a `changed` event.
struct Announced {
    unsigned count = 0; ///< How often it has been announced.
    Time onset;         ///< The start of the traffic that the latest announcement was about.
    IncidentPtr record; ///< The incident as it stood then.
    /// The value of `count` at the latest announcement that withdrew earlier advice, or else 0.
    unsigned withdrawal = 0;
};

class Incidents {
public:
    explicit Incidents(EarlierIncidents earlier = {})
        : stored_(std::move(earlier.stored)), last_id_(earlier.last_id) {}

    /// Returns the events of the incidents, and `omitted`. With `is_last`, no sample
    /// follows.
    std::vector<Event> add(const Sample& sample, bool is_last);

    /// Before the first sample: those that the sensor's last run left open.
    [[nodiscard]] std::vector<Incident> left_open() const;
    /// Those that are open, and those that the latest sample ended.
    [[nodiscard]] std::vector<IncidentPtr> current() const;
    /// `id` must be that of an incident in current().
    [[nodiscard]] Announced announced(std::uint64_t id) const;
    void note_firing(std::uint64_t id, const std::string& trigger, const std::string& file);
    /// Adds to the packets that were blocked for an incident, unless it is over.
    void note_blocked(std::uint64_t id, std::uint64_t packets);

    /// The suspects for which there was no room, since the start.
    [[nodiscard]] std::uint64_t omitted() const { return omitted_; }

private:
    /// An incident, with what is needed to follow it. Its times are by the steady clock.
    struct Entry {
        explicit Entry(Incident first);

        IncidentPtr record; ///< Other threads read it, so each change replaces it.
        std::unique_ptr<detect::Tracker> tracker;
        Time quiet_since;
        Duration idle_timeout{};
        /// Its traffic in the latest seconds, by their dates. A later sample may add to them.
        std::map<Time, Counter> seconds;
        Counter latest_second{}; ///< Its traffic in this sample, with Finding::unjudged.

        Announced announced;
        std::optional<Time> news_since; ///< When what is yet to be announced was first seen.
        Time next_change = Time::min(); ///< The earliest time for a `changed` event.
    };

    /// A suspect whose incident has ended, or that got none.
    struct Absent {
        Time latest; ///< By the steady clock.
        bool was_omitted = false;
    };

    // incidents.cpp
    void resume();
    void follow_step();
    [[nodiscard]] std::vector<Finding> findings();
    void add_finding(Finding finding);
    Entry* open_entry(const Finding& finding);
    [[nodiscard]] const Budget* budget_of(const Finding& finding) const;
    [[nodiscard]] bool has_room(const Budget* budget) const;
    bool admit(const Finding& finding);
    void note_absent(const Subject& subject, Absent absent);
    [[nodiscard]] std::int64_t sample_seconds() const;
    [[nodiscard]] Time sample_second() const;
    void raise_peak(Incident& record, Counter in_sample) const;
    void count(Entry& entry, Incident& record, Duration age, Counter traffic) const;
    std::uint64_t id_for(const Incident& record);
    void update(Entry& entry, Incident record);

    // announcements.cpp
    void note_news(Entry& entry, Duration age) const;
    void announce_if_due(Entry& entry, bool is_last);
    void announce(Entry& entry);
    void close(Entry& entry, const Incident* successor = nullptr);
    void note_recovery(const Finding& finding);
    void end(Entry& entry, const Incident& record, Event event);

    std::vector<Entry> entries_;   ///< Oldest first.
    std::vector<Incident> stored_; ///< After the first sample, those that were not resumed.
    std::map<Subject, Absent> absent_;
    std::map<const Budget*, TokenBucket> openings_;
    Omissions omissions_;
    /// Whether any of the omitted suspects is more than the internet's usual noise.
    bool omitted_news_ = false;
    std::uint64_t last_id_ = 0, omitted_ = 0;
    Duration clock_steps_{};
    Time estimates_due_;

    // These hold for one sample.
    const Sample* sample_ = nullptr;
    std::vector<Event> events_;
};

/// The same samples with their incidents, and if `announce`, with the events too.
std::unique_ptr<Source> with_incidents(std::unique_ptr<Source> source, bool announce);

} // namespace weir::incidents
