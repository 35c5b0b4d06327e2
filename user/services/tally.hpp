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
    struct Knocks {
        Time first;
        std::uint32_t count = 0;
        Time wanted_until; ///< Until then, the failures count as those of real clients.

        void add(Time time, std::uint32_t least, Duration span);
    };

    void note_knock(const Observation& seen);
    bool is_wanted(const Observation& seen, const std::vector<Network>& home,
                   ServiceMemory& memory);

    /// A scan or a flood is named a sample after it begins, so strangers' failures wait that long.
    std::vector<Observation> waiting_;
    /// How often strangers have failed at each service lately, one by one and all together.
    analysis::Memory<std::uint64_t, Knocks> by_client_{1 << 14, std::chrono::minutes(1)};
    analysis::Memory<ServiceKey, Knocks> by_service_{1 << 13, std::chrono::minutes(1)};
};

} // namespace weir::services
