// Tries rules on flows, of whose packets only the mean size is known.
#pragma once

#include "user/detect/flood/rule.hpp"

namespace weir::detect {

class Matcher {
public:
    /// Learns from `honest` how large a TCP segment without data is.
    explicit Matcher(FlowSpan honest);

    /// These give the share of the bytes that is matched.
    [[nodiscard]] double share(const Rule& rule, const WeightedFlow& flow) const;
    [[nodiscard]] double share(std::span<const Rule> rules, FlowSpan flows) const;

private:
    [[nodiscard]] double share_within(Lengths lengths, const WeightedFlow& flow) const;

    std::uint32_t tcp_options_ = 12; ///< Timestamps.
};

} // namespace weir::detect
