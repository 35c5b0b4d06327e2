// Follows each suspect from its first sign to its end.
#pragma once

#include <map>
#include <memory>

#include "user/common/allowance.hpp"
#include "user/model/source.hpp"

namespace weir::detect {

/// What a sensor needs of its earlier runs.
struct EarlierIncidents {
    std::vector<Incident> stored; ///< The open ones; for a file, which may be read again, all.
    std::uint64_t last_id = 0;
};

class Incidents {
public:
    explicit Incidents(EarlierIncidents earlier = {});

    /// Returns the events `suspect`, `cleared` and `omitted`. With `is_last`, no sample follows.
    std::vector<Event> add(const Sample& sample, bool is_last);

    /// Those that are open, and those that the latest sample ended.
    [[nodiscard]] std::vector<IncidentPtr> current() const;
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
        Attack attack;
        Suspect before_restart;
        Time filter_due;
    };

    /// An offender that has no open incident.
    struct Absent {
        Time latest; ///< By the steady clock.
        bool was_omitted = false;
    };

    void resume();
    void follow_step();
    void add_attack(const Attack& attack);
    void add_offence(const Offence& offence);
    [[nodiscard]] std::vector<Offence> offences();
    [[nodiscard]] Concern concern_of(const Offence& offence) const;
    [[nodiscard]] bool has_room(Concern concern) const;
    Case* admit(const Subject& subject, Concern concern);
    void note_absent(const Subject& subject, Absent absent);
    void count(Case& open, Incident& record, Duration age, Counter traffic) const;
    std::uint64_t id_for(const Incident& record);
    void update(Case& open, Incident record);
    void close(Case& open, const Incident* successor = nullptr);

    std::vector<Case> cases_;      ///< Oldest first.
    std::vector<Incident> stored_; ///< After the first sample, those that were not resumed.
    std::map<Subject, Absent> absent_;
    std::vector<Allowance> allowances_; ///< By Concern.
    Omissions omissions_;
    bool omitted_news_ = false; ///< Whether those are more than the internet's usual noise.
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
