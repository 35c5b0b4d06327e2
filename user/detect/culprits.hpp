#pragma once

#include <map>
#include <optional>

#include "user/detect/prefix.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// Finds the process behind an offender that is this host: the one that made most of its attempts.
class Culprits {
public:
    void note_attempt(const Offence& offence, const flow_key& flow, const Sample& sample);
    /// Ends the sample. Each culprit goes into its offence, and into the evidence.
    void blame(std::span<Offence> offences, const Sample& sample);

private:
    using Subject = std::pair<Network, bool>;
    struct Votes {
        std::uint64_t attempts = 0;
        std::map<Process, std::uint64_t> by_process;
    };

    static Process winner_of(const Votes& votes);

    Attributions before_; ///< An attempt is judged in the sample after its own.
    std::optional<Map<flow_key, const Process*>> senders_;
    std::map<Subject, Votes> votes_;
    std::map<Subject, Process> blamed_; ///< For a verdict that comes with no fresh attempt.
};

} // namespace weir::detect
