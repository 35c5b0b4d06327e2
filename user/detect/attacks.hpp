#pragma once

#include "user/analysis/memory.hpp"
#include "user/detect/targets.hpp"
#include "user/model/sample.hpp"
#include "user/services/observation.hpp"

namespace weir::detect {

/// Remembers the latest scanners and flood targets. An attempt's outcome is known some seconds
/// after it was made, and by then the detectors may have let go of its attack.
class RecentAttacks {
public:
    /// Call it once the sample has its findings.
    void add(const Sample& sample, std::span<const Target> targets);

    /// Whether a stranger's attempt that did not succeed belongs to a scan or a flood.
    bool explain(const services::Observation& seen);

private:
    analysis::Memory<HostKey, bool> scanners_{1 << 12, std::chrono::minutes(10)};
    /// Scans from whole networks, and the targets of floods, each with its latest sign.
    std::map<Network, Time> scanning_, flooded_;
};

} // namespace weir::detect
