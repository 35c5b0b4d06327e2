#pragma once

#include <map>
#include <optional>

#include "user/common/entry_of.hpp"
#include "user/model/incident.hpp"

namespace weir::sensor {

/// Sums up the background incidents, such as sweeps from outside, that get no notices of their own.
class DailySummary {
public:
    /// `now` is by the steady clock.
    void add(const Incident& incident, Time now);
    /// An incident that was added has gone on, and may be the largest by now.
    void update(const Incident& incident);
    /// There were more than were added, since some got no incident.
    void note_omission() { is_partial_ = true; }

    /// The text of the notice, a day after the first incident in it. With `is_last`, at once.
    std::optional<std::string> take(Time now, bool is_last);

private:
    struct Tally {
        std::string_view noun; ///< That of its Budget.
        std::uint64_t incidents = 0;
        std::map<std::uint16_t, std::uint64_t> by_port;
        Network busiest;
        std::uint64_t most_attempts = 0;

        [[nodiscard]] std::string text() const;
    };

    Tally& tally_for(const Incident& incident) {
        return entry_of(tallies_, &Tally::noun, incident.budget->summary_noun);
    }

    std::vector<Tally> tallies_;
    std::optional<Time> due_;
    Time since_;
    bool is_partial_ = false;
};

} // namespace weir::sensor
