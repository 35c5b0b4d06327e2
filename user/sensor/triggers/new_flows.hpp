#pragma once

#include <cstdint>

#include "user/detect/hash_cache.hpp"
#include "user/model/sample.hpp"

namespace weir::sensor {

struct NewFlowCounts {
    double all = 0, tcp = 0, udp = 0, icmp = 0;
};

/// Counts the IP flows that were not seen in the 30 s before, in bounded memory. When more flows
/// are about than it can remember, some count again.
class NewFlows {
public:
    void add(const Sample& sample, NewFlowCounts& counts);

private:
    static constexpr std::uint16_t remembered_seconds = 30;

    /// It grows to 1.3 million flows, in 16 MiB.
    detect::HashCache<> seen_{remembered_seconds + 1, 1 << 18};
};

} // namespace weir::sensor
