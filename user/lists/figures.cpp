#include "user/lists/figures.hpp"

#include <algorithm>
#include <cmath>

namespace weir::lists {
namespace {

/// With fewer delays than this, one stray connection would decide the median.
constexpr std::uint64_t least_delays = 3;
/// With this many, one lost segment is 1% and one failure is 5%. Neither is a trouble.
constexpr double least_segments = 100, least_attempts = 20;
/// So many failures are no accident, however little else there is.
constexpr double telling_failures = 5;

std::uint64_t weight_of(const Delays& delays) {
    std::uint64_t weight = 0;
    for (const Delays::Bucket& bucket : delays.buckets)
        weight += bucket.weight;
    return weight;
}

/// The least counts are of what weir saw, and not of what it estimates from that.
std::optional<Figure> share_of(std::uint64_t failures, std::uint64_t all, double least,
                               const Quality& quality) {
    const auto part = static_cast<double>(std::min(failures, all));
    const auto whole = static_cast<double>(all);
    if (std::round(whole * quality.sampled()) < least &&
        std::round(part * quality.sampled()) < telling_failures)
        return std::nullopt;
    return Figure{100 * part / whole, failures};
}

} // namespace

std::optional<Figure> network_delay(const Quality& quality) {
    if (quality.server_rtt.count < least_delays)
        return std::nullopt;
    return Figure{quality.round_trip(), weight_of(quality.server_rtt)};
}

std::optional<Figure> response_delay(const Quality& quality) {
    if (quality.response.count < least_delays)
        return std::nullopt;
    return Figure{quality.response.median(), weight_of(quality.response)};
}

std::optional<Figure> loss_share(const Quality& quality) {
    return share_of(quality.lost(), quality.segments, least_segments, quality);
}

std::optional<Figure> failed_share(const Quality& quality) {
    return share_of(quality.refused + quality.unanswered, quality.connections, least_attempts,
                    quality);
}

} // namespace weir::lists
