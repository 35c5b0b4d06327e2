// Names the hosts and subnets whose failed attempts make a scan.
#pragma once

#include "user/detect/detector.hpp"
#include "user/detect/evidence.hpp"
#include "user/detect/scan/failures.hpp"

namespace weir::detect {

class Scans {
public:
    std::vector<Finding> judge(const Input& input, const SuspectLimits& limits,
                               const std::vector<Network>& under_attack);

private:
    using Entries = std::vector<const Failures::Entry*>;

    void forget(const Target& target);
    void remember_probes(const Input& input, const std::vector<Network>& under_attack);
    [[nodiscard]] Entries unexplained(Entries failures) const;
    [[nodiscard]] ScanFacts facts_of(const Prefix& sender, const Entries& failures) const;
    [[nodiscard]] std::optional<Finding> verdict_on(const Prefix& sender, Entries failures,
                                                    Second since) const;
    [[nodiscard]] std::optional<Finding> verdict_on_subnet(const Prefix& subnet,
                                                           Second since) const;
    [[nodiscard]] bool may_be_scan(const Prefix& sender) const;

    Credit credit_;
    Failures failures_;
    FlowSample held_;             ///< Probes at what may prove to be a flood's target.
    std::vector<Prefix> subnets_; ///< To be judged with the next sample.
    SuspectLimits limits_;
    ConfigPtr config_;
    Second now_ = 0;
};

} // namespace weir::detect
