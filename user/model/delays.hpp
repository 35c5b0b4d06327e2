#pragma once

#include <cstdint>
#include <vector>

#include "user/common/time.hpp"

namespace weir {

/// A histogram of delays. Its buckets widen in proportion to the delay, so a quantile is within
/// 2.2% of the truth whether it is of microseconds or of minutes. Histograms add up exactly.
struct Delays {
    /// The history stores the buckets' numbers, so this can never change.
    static constexpr int buckets_per_octave = 16;

    struct Bucket {
        /// The bucket begins at 2^(number / buckets_per_octave) microseconds.
        std::uint16_t number = 0;
        std::uint64_t weight = 0; ///< How many delays it stands for, measured or not.

        /// The delay that stands for all in the bucket, in milliseconds.
        [[nodiscard]] double milliseconds() const;

        bool operator==(const Bucket&) const = default;
    };

    std::vector<Bucket> buckets; ///< Only those in use, from the shortest delay on.
    std::uint64_t count = 0;     ///< How many delays were measured.

    /// Adds one measurement, which stands for `weight` conversations.
    void add(Duration delay, std::uint64_t weight = 1);
    Delays& operator+=(const Delays& more);

    [[nodiscard]] bool empty() const { return count == 0; }
    /// Whether the buckets are in order and in range, as those from a file or a socket may not be.
    [[nodiscard]] bool is_sound() const;
    /// The delay in milliseconds that `share` of all do not exceed, or 0 if there are none.
    [[nodiscard]] double quantile(double share) const;
    [[nodiscard]] double median() const { return quantile(0.5); }

    bool operator==(const Delays&) const = default;
};

} // namespace weir
