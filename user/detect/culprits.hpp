#pragma once

#include <map>
#include <optional>

#include "user/detect/prefix.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// Finds the process behind a culprit that is this host: the one that made most of its attempts.
class Culprits {
public:
    void note_attempt(const Subject& subject, const flow_key& flow, const Sample& sample);
    /// Ends the sample. Each process goes into its finding, and into the evidence.
    void blame(std::span<Finding> findings, const Sample& sample);

private:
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
