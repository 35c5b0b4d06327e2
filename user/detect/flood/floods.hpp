// Follows each flood from second to second, and takes its flows out of the rest.
#pragma once

#include "user/detect/flood/criteria.hpp"
#include "user/detect/triage.hpp"

namespace weir::detect {

class Floods {
public:
    /// Adds to `findings`, and leaves in `flows` only what is part of no flood. Returns the targets
    /// that are new.
    std::vector<Target> judge(const Sample& sample, Second now, Sorted& flows, Findings& findings);

    [[nodiscard]] const Targets& targets() const { return targets_; }

private:
    /// What goes to one target.
    struct Inbound {
        bool taken = false; ///< Whether it is the target's turn.
        FlowSample suspect, others;
    };

    void claim(std::vector<Inbound> inbound, const Sample& sample, Second now, Sorted& flows,
               Findings& findings);
    Inbound recall(const Target& target, Second now);

    Targets targets_;
    Past stray_, others_;
    std::optional<Second> first_second_;
};

} // namespace weir::detect
