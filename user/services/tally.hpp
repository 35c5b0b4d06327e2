#pragma once

#include <functional>

#include "user/model/sample.hpp"
#include "user/services/memory.hpp"

namespace weir::services {

/// Sums observations by service, and leaves out what only scanners and floods have tried.
class Tally {
public:
    /// Says whether an attempt that did not succeed belongs to a scan or a flood.
    using Judge = std::function<bool(const Observation&)>;

    /// With `settle`, nothing is kept back for the next sample.
    ServiceSample add(const Sample& sample, std::vector<Observation> observations,
                      ServiceMemory& memory, const Judge& is_hostile, bool settle);

private:
    void note_knock(const Observation& seen);
    bool is_wanted(const Observation& seen, const std::vector<Network>& home,
                   ServiceMemory& memory);

    /// A scan or a flood is named a sample after it begins, so strangers' failures wait that long.
    std::vector<Observation> waiting_;
    /// How often ports that have never answered were tried lately, by one client and by all.
    analysis::Memory<std::uint64_t, std::uint32_t> by_client_{1 << 14, std::chrono::minutes(1)};
    analysis::Memory<ServiceKey, std::uint32_t> by_service_{1 << 13, std::chrono::seconds(5)};
};

} // namespace weir::services
