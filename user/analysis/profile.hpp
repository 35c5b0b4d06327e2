// One host's figures, from its rows and its summary together.
#pragma once

#include "user/analysis/host_graph.hpp"
#include "user/model/list.hpp"

namespace weir::analysis {

struct Profile {
    sent_counts sent{}; ///< Without `attempts`, as is `received`.
    received_counts received{};
    std::uint64_t peers = 0, tcp_ports = 0, udp_ports = 0; ///< Distinct destinations.
    bool opens_or_talks = false;                           ///< Sent TCP other than FINs and resets.
};

// Ourmon's formulas multiply and subtract counts, and these keep them from wrapping.

inline std::uint64_t saturating_product(std::uint64_t left, std::uint64_t right) {
    std::uint64_t product = 0;
    return __builtin_mul_overflow(left, right, &product) ? UINT64_MAX : product;
}

inline std::uint64_t excess(std::uint64_t more, std::uint64_t less) {
    return more > less ? more - less : 0;
}

class Profiler {
public:
    explicit Profiler(const HostGraph& graph)
        : graph_(graph), peers_(graph.hosts()), ports_(graph.ports()) {}

    Profile profile(const HostFlows& host);

    /// The ten destination ports that got most packets, ties to the lowest.
    [[nodiscard]] Signature busiest_ports(const HostFlows& host, std::uint8_t protocol) const;

private:
    void add_sent(Profile& profile, const Edge& edge);

    const HostGraph& graph_;
    Distinct peers_, ports_;
};

/// The summary that the host would have if all its flows had been folded.
host_summary whole_summary(const HostGraph& graph, const HostFlows& host);

} // namespace weir::analysis
