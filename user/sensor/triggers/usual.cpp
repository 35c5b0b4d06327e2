#include "user/sensor/triggers/usual.hpp"

#include <algorithm>
#include <ctime>
#include <functional>

#include "user/sensor/triggers/measurement.hpp"

namespace weir::sensor {
namespace {

constexpr std::int64_t slot_seconds = 300;
constexpr Duration slot_length = std::chrono::seconds(slot_seconds);
constexpr std::int64_t slots_in_hour = hour_seconds / slot_seconds,
                       slots_in_day = 24 * slots_in_hour;
constexpr double short_seconds = Usual::short_span / std::chrono::seconds(1),
                 long_seconds = slot_seconds;

/// With fewer packets than this, chance alone can make any multiple of the usual.
constexpr double least_packets = 30;
/// Bursts up to this many times the usual ones are no surge, however far above the mean.
constexpr double burst_margin = 2;
/// What has come at the same time on so many days is a routine, such as a backup.
constexpr std::size_t days_of_routine = 3;

std::int64_t local_slot(Time time) {
    const std::time_t unix_time = unix_seconds(time);
    std::tm local{};
    localtime_r(&unix_time, &local);
    return (unix_time + local.tm_gmtoff) / slot_seconds;
}

bool is_weekend(std::int64_t slot) {
    const std::chrono::weekday day(std::chrono::sys_days(std::chrono::days(slot / slots_in_day)));
    return day == std::chrono::Saturday || day == std::chrono::Sunday;
}

} // namespace

void Usual::Sum::add(const Sum& more) {
    *this = {amount + more.amount, packets + more.packets, seconds + more.seconds,
             std::max(peak, more.peak), std::max(blur, more.blur)};
}

void Usual::add(Time start, Duration length, Counter traffic) {
    const Time end = start + length;
    for (Time from = std::max(start, end - memory); from < end;) {
        const Time to = std::min(end, align_down(from, slot_length) + slot_length);
        const double share = to_seconds(to - from) / to_seconds(length);
        add_step({local_slot(from),
                  {share * static_cast<double>(in_bits_ ? 8 * traffic.bytes : traffic.packets),
                   share * static_cast<double>(traffic.packets), to_seconds(to - from)}});
        from = to;
    }
}

void Usual::inherit(Usual earlier) {
    for (const Step& step : earlier.steps_)
        earlier.learn(step);
    slots_.merge(earlier.slots_);
    level_slot_.reset();
}

void Usual::add_step(Step step) {
    constexpr double most_blur = 3;
    step_seconds_ += step.sum.seconds;
    Sum& sum = steps_.emplace_back(step).sum;
    sum.peak = latest(short_seconds).rate();
    if (sum.amount > 0)
        sum.blur = std::clamp(sum.seconds / short_seconds, 1.0, most_blur);
    for (; step_seconds_ - steps_.front().sum.seconds >= long_seconds; steps_.pop_front()) {
        step_seconds_ -= steps_.front().sum.seconds;
        learn(steps_.front());
    }
    judge();
}

void Usual::learn(const Step& step) {
    Slot& slot = slots_[step.slot];
    slot.all.add(step.sum);
    if (!step.is_surge)
        slot.calm.add(step.sum);
    // Forget the slots that are too old, and any in the future: the clock has been set back since.
    slots_.erase(slots_.begin(), slots_.lower_bound(step.slot - memory / slot_length));
    slots_.erase(slots_.upper_bound(step.slot + slots_in_day), slots_.end());
}

void Usual::judge() {
    const SlotNumber now = steps_.back().slot;
    if (level_slot_ != now) {
        if (const std::optional<Level> learned = level_at(now)) {
            level_ = learned;
            level_slot_ = now;
        } else if (const std::optional<Level> young = young_level()) {
            level_ = young;
        }
    }
    if (!level_)
        return;

    const auto read = [&](const Sum& sum, double burst) {
        const double least =
            sum.packets > 0 ? sum.rate() * least_packets / sum.packets / factor_ : 1;
        const double usual =
            std::max({level_->mean, burst * std::min(burst_margin / factor_, 1.0), least});
        return Reading{sum.rate() / usual, sum.rate(), usual};
    };
    const Sum burst = latest(short_seconds, 2 * least_packets);
    // To begin, a surge must stand out from the usual bursts. To go on, it need only stand out from
    // the busiest usual five minutes.
    const Reading brief = read(burst, surging_ ? level_->highest_slot : level_->peak);
    Reading lasting = level_slot_ ? read(latest(long_seconds), level_->highest_slot) : Reading{};
    // A surge ends when its rate is down, and not five minutes later.
    const Sum tail = latest(
        std::clamp(least_packets / std::max(level_->packets, 1e-3), short_seconds, long_seconds));
    if (lasting.multiple > 0 && tail.rate() < lasting.rate)
        lasting = {tail.rate() / lasting.usual, tail.rate(), lasting.usual};

    reading_ = brief.multiple >= lasting.multiple ? brief : lasting;
    surging_ = reading_.multiple > factor_ * (surging_ ? rearming_level : 1);
    if (surging_)
        mark_surge(lasting.multiple > factor_ ? long_seconds : burst.seconds);
}

/// Sums the latest `seconds`, and goes further back until the sum has `packets`.
Usual::Sum Usual::latest(double seconds, double packets) const {
    Sum sum;
    for (auto step = steps_.rbegin();
         step != steps_.rend() && (sum.seconds < seconds || sum.packets < packets); ++step) {
        const Sum& whole = step->sum;
        const double share =
            sum.packets < packets ? 1 : std::min((seconds - sum.seconds) / whole.seconds, 1.0);
        sum.add({share * whole.amount, share * whole.packets, share * whole.seconds});
    }
    sum.seconds = std::max(sum.seconds, seconds);
    return sum;
}

void Usual::mark_surge(double seconds) {
    for (auto step = steps_.rbegin(); step != steps_.rend() && seconds > 0; ++step) {
        step->is_surge = true;
        seconds -= step->sum.seconds;
    }
}

std::optional<Usual::Level> Usual::level_of(const std::vector<Sum>& sums, double least_seconds) {
    Sum whole;
    double highest = 0;
    for (const Sum& sum : sums) {
        whole.add(sum);
        highest = std::max(highest, sum.amount / std::max(sum.seconds, long_seconds));
    }
    if (whole.seconds < least_seconds)
        return std::nullopt;
    return Level{whole.rate(), whole.packets / whole.seconds, highest,
                 whole.rate() + (whole.peak - whole.rate()) * whole.blur};
}

/// Takes in half an hour to either side of the slot, since people keep no exact hours.
std::optional<Usual::Level> Usual::level_around(SlotNumber slot, Sum Slot::*part) const {
    std::vector<Sum> sums;
    for (auto each = slots_.lower_bound(slot - slots_in_hour / 2);
         each != slots_.upper_bound(slot + slots_in_hour / 2); ++each)
        sums.push_back(each->second.*part);
    return level_of(sums, 3 * long_seconds);
}

/// The latest calm half hour. With nothing else to go by, three hours of a surge are the new level.
std::optional<Usual::Level> Usual::recent_level(SlotNumber now) const {
    const auto first = std::make_reverse_iterator(slots_.lower_bound(now - 3 * slots_in_hour));
    for (const auto part : {&Slot::calm, &Slot::all}) {
        std::vector<Sum> sums;
        for (auto each = std::make_reverse_iterator(slots_.upper_bound(now));
             each != first && sums.size() < slots_in_hour / 2; ++each)
            if ((each->second.*part).seconds > 0)
                sums.push_back(each->second.*part);
        if (const auto level = level_of(sums, long_seconds))
            return level;
        if (first == slots_.rend()) // It is not yet three hours old.
            break;
    }
    return std::nullopt;
}

/// In a sensor's first ten minutes, the level is that of all calm traffic before the last 10 s.
std::optional<Usual::Level> Usual::young_level() const {
    std::vector<Sum> sums;
    if (!slots_.empty())
        sums.push_back(slots_.rbegin()->second.calm);
    double age = step_seconds_;
    for (const Step& step : steps_)
        if (age -= step.sum.seconds; age >= short_seconds && !step.is_surge)
            sums.push_back(step.sum);
    return level_of(sums, short_seconds);
}

std::optional<Usual::Level> Usual::level_at(SlotNumber now) const {
    std::vector<std::pair<Level, SlotNumber>> days;
    for (SlotNumber then = now - 7 * slots_in_day; then < now; then += slots_in_day)
        if (const auto all = level_around(then, &Slot::all))
            days.emplace_back(*all, then);
    std::ranges::sort(days, std::greater{}, [](auto& day) { return day.first.highest_slot; });
    const double routine = days.size() < days_of_routine
                               ? -1
                               : burst_margin * days[days_of_routine - 1].first.highest_slot;

    std::vector<Level> alike, unlike;
    for (const auto& [all, then] : days)
        if (const auto level = all.highest_slot <= routine ? all : level_around(then, &Slot::calm))
            (is_weekend(then) == is_weekend(now) ? alike : unlike).push_back(*level);
    const auto median = [&](double Level::*figure) {
        std::vector<Level>& levels = alike.empty() ? unlike : alike;
        std::ranges::sort(levels, {}, figure);
        return levels[levels.size() / 2].*figure;
    };

    std::optional<Level> level = alike.size() < 2 ? recent_level(now) : std::nullopt;
    if (alike.empty() && unlike.empty())
        return level;
    // Days of the other sort still show how high the bursts go, but their mean is no guide.
    const bool takes_mean = !alike.empty() || !level;
    const Level recent = level.value_or(Level{});
    return Level{std::max(recent.mean, takes_mean ? median(&Level::mean) : 0),
                 std::max(recent.packets, takes_mean ? median(&Level::packets) : 0),
                 std::max(recent.highest_slot, median(&Level::highest_slot)),
                 std::max(recent.peak, median(&Level::peak))};
}

} // namespace weir::sensor
