// Rate limits, and a count of what they suppressed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "user/common/time.hpp"

namespace weir {

/// A token bucket: `burst` at once, and then one in each `interval`.
class TokenBucket {
public:
    constexpr TokenBucket(int burst, Duration interval) : burst_(burst), interval_(interval) {}

    bool take(Time now) {
        const Time full_at = std::max(full_at_, now) + interval_;
        if (full_at - now > burst_ * interval_)
            return false;
        full_at_ = full_at;
        return true;
    }

private:
    int burst_;
    Duration interval_;
    Time full_at_ = Time::min();
};

/// Counts what was suppressed. A report is due a minute after the first, and then at most hourly.
class Omissions {
public:
    void add(Time now) {
        if (count_++ == 0)
            due_ = std::max(due_, now + std::chrono::minutes(1));
    }

    /// How many there were since the last time, if it is time to say so. Else 0.
    std::uint64_t take(Time now, bool is_last) {
        if (count_ == 0 || (now < due_ && !is_last))
            return 0;
        due_ = now + std::chrono::hours(1);
        return std::exchange(count_, 0);
    }

private:
    std::uint64_t count_ = 0;
    Time due_ = Time::min();
};

} // namespace weir
