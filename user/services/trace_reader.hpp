// Turns each sample's trace into observations.
#pragma once

#include "user/services/connections.hpp"
#include "user/services/memory.hpp"
#include "user/services/queries.hpp"

namespace weir::services {

class TraceReader {
public:
    /// Samples must come in order, and each must have a trace. With `is_last`, none follows.
    std::vector<Observation> read(const Sample& sample, ServiceMemory& memory,
                                  const RoleJudge& is_from_client, bool is_last);

private:
    void set_time(const Sample& sample);
    void add_error(const TracedPacket& packet);
    void note_view(const Sample& sample, std::span<const Observation> observations);
    [[nodiscard]] bool would_see_answer(const Observation& seen, ServiceMemory& memory) const;

    Connections connections_;
    Queries queries_;
    Time now_; ///< The end of the latest sample, by the clock of its trace.
    /// If either of these changes, the packets before and after it do not belong together.
    std::uint64_t seed_ = 0;
    Duration clock_steps_{};
    /// How many of the latest successes showed both sides, and how many only the client's.
    std::uint32_t both_ways_ = 0, one_way_ = 0;
};

} // namespace weir::services
