// The attempts of a host, or on it, that failed: the facts behind a verdict.
#pragma once

#include <optional>

#include "user/analysis/host_graph.hpp"

namespace weir::detect {

using namespace analysis; // A verdict is worked out from its tables.

struct Failures {
    std::uint64_t peers = 0, ports = 0; ///< Distinct; what the limits apply to.
    std::uint64_t attempts = 0;
    std::uint64_t refused = 0;         ///< Of the attempts. The others got no answer.
    std::uint64_t ports_tried = 0;     ///< On those peers, open ones included.
    unsigned roles = 0;                ///< enum flow_role, or-ed together.
    std::optional<std::uint16_t> port; ///< The one that most attempts went to, if any.
    std::vector<HostKey> examples;     ///< The lowest few peers.
    std::uint64_t peers_tried = 0;     ///< As `peers`, but an estimate may include more.
    bool exact = true;
};

/// For a host whose attempts all have rows: looks up the reply to each attempt.
class ExactFailures {
public:
    ExactFailures(const HostGraph& graph, const SuspectLimits& limits)
        : graph_(graph), limits_(limits), peers_(graph.hosts()), ports_(graph.ports()) {}

    Failures made_by(const HostFlows& host);
    Failures made_on(const HostFlows& host);

private:
    struct Attempt {
        Edge edge;
        unsigned roles;
        bool failed, refused;
    };

    [[nodiscard]] const Flow* reply_to(const Flow& flow) const;
    [[nodiscard]] bool was_answered(const Edge& edge, unsigned roles, const Flow* reply) const;
    void note_advertisements(const HostFlows& host);
    void excuse_rare_failures(unsigned roles);
    Failures sum_up();

    const HostGraph& graph_;
    const SuspectLimits& limits_;
    Distinct peers_, ports_;
    std::vector<Attempt> attempts_;
    std::vector<std::uint32_t> advertised_; ///< Sorted; the low 24 bits of neighbours' addresses.
};

/// For where attempts have lost their rows, or any reply may have: weighs all that a host
/// tried against all that answered it.
class EstimatedFailures {
public:
    explicit EstimatedFailures(const HostGraph& graph)
        : graph_(graph), peers_(graph.hosts()), ports_(graph.ports()) {}

    Failures made_by(const HostFlows& host);
    Failures made_on(const HostFlows& host);
    /// On a network that a flood was isolated at.
    [[nodiscard]] Failures made_on(const Network& network) const;

private:
    struct Reach {
        std::uint64_t peers = 0, ports = 0;
    };

    Reach reach(std::span<const Edge> edges, unsigned roles);

    const HostGraph& graph_;
    Distinct peers_, ports_;
};

/// Notes a peer if it is among the lowest few.
void add_example(std::vector<HostKey>& examples, const HostKey& peer);

} // namespace weir::detect
