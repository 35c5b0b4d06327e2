// Judges what a flood's rules would do to the target's honest traffic.
#pragma once

#include "user/detect/flood/rule.hpp"

namespace weir::detect {

/// There are three kinds of evidence: a sample of the target's recent traffic, the services that it
/// was ever seen to use, and what any host needs even if weir never saw it.
class Harm {
public:
    explicit Harm(const Attack& attack);

    /// The share of the honest conversations that would lose a packet, or the share of their bytes
    /// that would be dropped, whichever is larger.
    [[nodiscard]] double collateral(std::span<const Rule> rules) const;
    /// The services, seen or assumed, whose packets the rule would drop. TCP services are not
    /// listed, because a rule against TCP is judged by its flags and ports alone.
    [[nodiscard]] std::vector<ServiceUse> services_hit(const Rule& rule) const;
    /// The rule's collateral, plus 1 for each service that it would cut off.
    [[nodiscard]] double of(const Rule& rule) const;

    /// The honest flows that would lose a packet.
    [[nodiscard]] FlowSample flows_hit(const Rule& rule) const;
    /// The share of the flows' bytes that the rules match. Only a flow's mean size is known, so
    /// this is an estimate if a rule has lengths.
    [[nodiscard]] double share(std::span<const Rule> rules, FlowSpan flows) const;

private:
    [[nodiscard]] double share(const Rule& rule, const WeightedFlow& flow) const;
    [[nodiscard]] double share_within(Lengths lengths, const WeightedFlow& flow) const;
    [[nodiscard]] bool singles_out_senders(const Rule& rule) const;
    [[nodiscard]] std::vector<ServiceUse> assumed_services(const Rule& rule) const;

    FlowSample honest_;
    std::span<const ServiceUse> seen_;
    std::uint32_t tcp_options_;
};

} // namespace weir::detect
