#include "user/detect/culprits.hpp"

namespace weir::detect {

void Culprits::note_attempt(const Subject& subject, const flow_key& flow, const Sample& sample) {
    if (!sample.config->learns_owners())
        return;
    if (!senders_) {
        senders_.emplace();
        for (const Attributions* known : {&std::as_const(before_), &sample.attributions})
            for (const Attribution& each : known->flows)
                if (each.process[0] != 0)
                    senders_->entry(each.flow).second = &known->processes[each.process[0] - 1];
    }
    Votes& votes = votes_[subject];
    ++votes.attempts;
    if (const auto* sender = senders_->find(flow))
        ++votes.by_process[*sender->second];
}

/// A script may start the same program for each attempt, and that then has no one pid.
Process Culprits::winner_of(const Votes& votes) {
    std::map<Process, std::uint64_t> by_program;
    for (const auto& [process, count] : votes.by_process)
        by_program[{0, process.name, process.unit}] += count;
    for (const auto* tally : {&votes.by_process, &std::as_const(by_program)})
        for (const auto& [process, count] : *tally)
            if (2 * count > votes.attempts)
                return process;
    return {};
}

void Culprits::blame(std::span<Finding> findings, const Sample& sample) {
    if (blamed_.size() > tuning::most_blamed || !sample.config->learns_owners())
        blamed_.clear();
    for (Finding& finding : findings) {
        const Subject subject = finding.subject();
        if (const auto votes = votes_.find(subject); votes != votes_.end()) {
            blamed_.erase(subject);
            if (Process winner = winner_of(votes->second); !winner.empty())
                blamed_[subject] = std::move(winner);
        }
        if (const auto known = blamed_.find(subject); known != blamed_.end()) {
            finding.process = known->second;
            finding.evidence += "; by " + finding.process.text();
        }
    }
    votes_.clear();
    senders_.reset();
    before_ = sample.attributions.processes.empty() ? Attributions{} : sample.attributions;
}

} // namespace weir::detect
