// Names the hosts and subnets whose failed attempts make a scan.
#pragma once

#include "user/detect/evidence.hpp"
#include "user/detect/scan/failures.hpp"
#include "user/detect/triage.hpp"

namespace weir::detect {

class Scans {
public:
    /// `flows` has no flood's flows. With `settle`, no verdict is put off.
    std::vector<Offence> judge(const Sample& sample, const SuspectLimits& limits, Second now,
                               const Sorted& flows, const std::vector<Network>& under_attack,
                               bool settle);

    /// What seemed to be probes was the start of a flood.
    void forget(const Target& target);

private:
    using Entries = std::vector<const Failures::Entry*>;

    [[nodiscard]] Entries unexplained(Entries failures) const;
    [[nodiscard]] ScanFacts facts_of(const Prefix& sender, const Entries& failures) const;
    [[nodiscard]] std::optional<Offence> verdict_on(const Prefix& sender, Entries failures,
                                                    Second since) const;
    [[nodiscard]] std::optional<Offence> verdict_on_subnet(const Prefix& subnet,
                                                           Second since) const;
    [[nodiscard]] bool may_be_scan(const Prefix& sender) const;

    Credit credit_;
    Failures failures_;
    FlowSample held_;             ///< Probes at what may prove to be a flood's target.
    std::vector<Prefix> subnets_; ///< To be judged with the next sample.
    SuspectLimits limits_;
    Second now_ = 0;
};

} // namespace weir::detect
