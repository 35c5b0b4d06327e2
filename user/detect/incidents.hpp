// Follows each suspect from its first sign to its end.
#pragma once

#include <map>
#include <memory>

#include "user/common/token_bucket.hpp"
#include "user/detect/flood/rule.hpp"
#include "user/model/source.hpp"

namespace weir::detect {

/// What a sensor needs of its earlier runs.
struct EarlierIncidents {
    std::vector<Incident> stored; ///< The open ones; for a file, which may be read again, all.
    std::uint64_t last_id = 0;
};

/// What the events have said of an incident so far.
struct Announced {
    /// How many `suspect` and `changed` events it has had. A new flood has had none until its rate
    /// has been measured.
    unsigned count = 0;
    /// The start of the traffic that the latest of those events was about.
    Time onset;
    IncidentPtr record; ///< The incident as it stood then.
    /// The value of `count` at the latest event that withdrew a harmful filter, or else 0.
    unsigned withdrawal = 0;
};

class Incidents {
public:
    explicit Incidents(EarlierIncidents earlier = {});

    /// Returns the events `suspect`, `changed`, `cleared` and `omitted`. With `is_last`, no sample
    /// follows.
    std::vector<Event> add(const Sample& sample, bool is_last);

    /// Those that are open, and those that the latest sample ended.
    [[nodiscard]] std::vector<IncidentPtr> current() const;
    /// `id` must be that of an incident in current().
    [[nodiscard]] Announced announced(std::uint64_t id) const;
    void note_firing(std::uint64_t id, const std::string& trigger, const std::string& file);

    /// The suspects for which there was no room, since the start.
    [[nodiscard]] std::uint64_t omitted() const { return omitted_; }

private:
    /// A sender has one incident for its scans, and one for guessing.
    using Subject = std::pair<Network, bool>;

    struct Case {
        IncidentPtr record;
        Time quiet_since;                ///< By the steady clock.
        Duration rest{};                 ///< How long it must be quiet to be over.
        std::map<Time, Counter> seconds; ///< The latest, which may yet grow.
        // Of a flood:
        Attack attack;   ///< Since the sensor started, or since begin_wave().
        Suspect earlier; ///< What came before `attack`.
        Time filter_due;
        Counter latest_second{}; ///< Its traffic in this sample, with Attack::unjudged.

        Announced announced;
        /// The rules that have been announced and not withdrawn, which an operator may have
        /// applied. After a restart they are not known until the filter has been worked out again.
        std::optional<std::vector<Rule>> offered;
        bool offered_do_harm = false;
        // These two are by the steady clock.
        std::optional<Time> news_since; ///< When what is yet to be announced was first seen.
        Time next_change = Time::min(); ///< The earliest time for a `changed` event.

        /// Forgets the sample of the flood's flows, so that a new vector is not lost among the old
        /// ones. The totals so far move to `earlier`, and the sample of honest flows stays.
        void begin_wave() {
            earlier = static_cast<const Suspect&>(*record);
            attack.vectors.clear();
            attack.flows.clear();
        }
    };

    /// An offender that has no open incident.
    struct Absent {
        Time latest; ///< By the steady clock.
        bool was_omitted = false;
    };

    void resume();
    void follow_step();
    void add_attack(const Attack& attack);
    FloodFilter review_filter(Case& open) const;
    void note_news(Case& open, const Attack& attack) const;
    void announce_if_due(Case& open, bool is_last);
    void announce(Case& open);
    void add_offence(const Offence& offence);
    [[nodiscard]] std::vector<Offence> offences();
    [[nodiscard]] Concern concern_of(const Offence& offence) const;
    [[nodiscard]] bool has_room(Concern concern) const;
    Case* admit(const Subject& subject, Concern concern);
    void note_absent(const Subject& subject, Absent absent);
    [[nodiscard]] std::int64_t sample_seconds() const;
    [[nodiscard]] Time sample_second() const;
    void raise_peak(Incident& record, Counter in_sample) const;
    void count(Case& open, Incident& record, Duration age, Counter traffic) const;
    std::uint64_t id_for(const Incident& record);
    void update(Case& open, Incident record);
    void close(Case& open, const Incident* successor = nullptr);

    std::vector<Case> cases_;      ///< Oldest first.
    std::vector<Incident> stored_; ///< After the first sample, those that were not resumed.
    std::map<Subject, Absent> absent_;
    std::vector<TokenBucket> buckets_; ///< By Concern.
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

} // namespace weir::detect
