// Single numbers that say how well services do. A figure is absent if too little was measured.
#pragma once

#include <optional>

#include "user/model/quality.hpp"

namespace weir::lists {

struct Figure {
    double value = 0; ///< In milliseconds or percent.
    /// How many delays or failures are behind it. Of several bad services, the one with the most
    /// has done most to the figure of them all.
    std::uint64_t weight = 0;
};

/// The median round trip to the servers plus the median round trip to the clients.
std::optional<Figure> network_delay(const Quality& quality);
/// The median time to answer.
std::optional<Figure> response_delay(const Quality& quality);
/// The share of segments that were lost.
std::optional<Figure> loss_share(const Quality& quality);
/// The share of attempts that were refused or unanswered.
std::optional<Figure> failed_share(const Quality& quality);

} // namespace weir::lists
