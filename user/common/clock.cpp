#include "user/common/clock.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr Duration least_step = 100ms;
constexpr Duration widest_tolerance = 5min;

/// An outlier at either end of a file has neighbours on only one side, and looks like a real pause.
/// So it takes a gap this long, with this few packets beyond it, to be corrected.
constexpr Duration implausible_silence = std::chrono::days(30);
constexpr std::size_t most_outliers_at_end = 2;

/// Sparse traffic gets more tolerance, or two such files joined together would look like outliers.
Duration tolerance_beside(Duration spacing) {
    return std::max(100 * std::min(std::chrono::abs(spacing), widest_tolerance / 100),
                    PacketClock::disorder);
}

/// Whether time goes on from `before` to `after` as if `stated` had not come between.
bool is_skipped(Time before, Time stated, Time after) {
    const Duration outside = std::max(before - stated, stated - after);
    return after >= before - PacketClock::disorder && outside > tolerance_beside(after - before) &&
           after - before < std::chrono::abs(stated - after);
}

bool is_remote(Time one, Time other) {
    return std::chrono::abs(one - other) > implausible_silence;
}

/// Judges the first packet of a file, which can be compared only with later ones.
std::optional<Time> correction_at_start(Time stated, std::span<const Time> lookahead) {
    if (lookahead.size() < 2)
        return std::nullopt;
    std::vector<Time> sorted(lookahead.begin(), lookahead.end());
    std::ranges::sort(sorted);
    const Time median = sorted[sorted.size() / 2];
    const auto agrees = [&](Time time) { return !is_remote(time, median); };
    const auto against = static_cast<std::size_t>(std::ranges::count_if(lookahead, agrees));
    const std::size_t outliers = 1 + lookahead.size() - against;
    const bool outvoted = !agrees(stated) && outliers <= most_outliers_at_end && outliers < against;
    const bool alone_ahead = stated - std::max(lookahead[0], lookahead[1]) >
                             tolerance_beside(lookahead[1] - lookahead[0]);
    if (outvoted || alone_ahead)
        return *std::ranges::find_if(lookahead, agrees);
    return std::nullopt;
}

} // namespace

std::string ClockStep::text() const {
    return fmt::format("{} by {}, from {} to {}", to > from ? "forward" : "back",
                       rough_duration(std::chrono::abs(size())), iso_time(from), iso_time(to));
}

// Being descheduled between two readings must not pass for a step.
Duration SystemClock::read_offset() {
    for (;;) {
        const SteadyTime before = std::chrono::steady_clock::now();
        const Time date = std::chrono::system_clock::now();
        if (std::chrono::steady_clock::now() - before < least_step / 10)
            return date.time_since_epoch() - before.time_since_epoch();
    }
}

std::optional<ClockStep> SystemClock::follow() {
    const SteadyTime now = std::chrono::steady_clock::now();
    const Time expected = date_of(now);
    offset_ = read_offset();
    const ClockStep step{expected, date_of(now)};
    return std::chrono::abs(step.size()) >= least_step ? std::optional(step) : std::nullopt;
}

std::optional<Time> PacketClock::correction(Time stated, std::span<const Time> lookahead,
                                            bool file_ends) const {
    if (believed_ == 0)
        return correction_at_start(stated, lookahead);
    const bool skipped = std::ranges::any_of(
        lookahead, [&](Time later) { return is_skipped(previous_, stated, later); });
    const bool outvoted =
        file_ends && lookahead.size() < most_outliers_at_end && lookahead.size() + 1 < believed_;
    const bool alone_behind = lookahead.empty() && previous_ - stated > widest_tolerance;
    if (skipped || (outvoted && (is_remote(stated, previous_) || alone_behind)))
        return previous_;
    return std::nullopt;
}

} // namespace weir
