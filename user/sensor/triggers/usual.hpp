// Learns what a line usually carries at this time of day, for rules such as "total > 5x usual".
//
// The past week is kept in slots of five minutes. The usual level is the median, over the earlier
// days of the same sort (weekday or weekend), of the hour around this time of day. Without such
// days, the latest calm half hour stands in. Each slot also sums its calm traffic apart, so that an
// attack does not become usual by lasting or by coming back.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "user/common/counter.hpp"
#include "user/common/time.hpp"

namespace weir::sensor {

/// Learns one rate, of bits or of packets, and tells how far the present is above it.
class Usual {
public:
    /// A surge is judged over this time, or else over five minutes.
    static constexpr Duration short_span = std::chrono::seconds(10);
    static constexpr Duration memory = std::chrono::days(7) + std::chrono::hours(1);

    struct Reading {
        double multiple = 0;        ///< 0 until there is something to compare with.
        double rate = 0, usual = 0; ///< In bits or packets a second.
    };

    /// What is above `factor` times the usual is a surge, and is not learned.
    Usual(double factor, bool in_bits) : factor_(factor), in_bits_(in_bits) {}

    /// Calls must come in the order of time. Time that is never added counts as unknown, and not
    /// as silent.
    void add(Time start, Duration length, Counter traffic);
    /// Takes over what was learned of the time before this one began.
    void inherit(Usual earlier);

    [[nodiscard]] const Reading& reading() const { return reading_; }
    [[nodiscard]] bool in_bits() const { return in_bits_; }

private:
    /// Five minutes of local time, counted from 1970.
    using SlotNumber = std::int64_t;

    struct Sum {
        double amount = 0, packets = 0, seconds = 0;
        double peak = 0; ///< The highest rate over short_span.
        /// A stored period is this many times short_span long, and so understates the peak.
        double blur = 1;

        void add(const Sum& more);
        [[nodiscard]] double rate() const { return seconds > 0 ? amount / seconds : 0; }
    };

    struct Step {
        SlotNumber slot = 0;
        Sum sum;
        bool is_surge = false;
    };

    struct Slot {
        Sum all, calm; ///< `calm` leaves out the surges.
    };

    /// The rates of several slots: the means of amount and packets, and the two kinds of peak.
    struct Level {
        double mean = 0, packets = 0, highest_slot = 0, peak = 0;
    };

    void add_step(Step step);
    void learn(const Step& step);
    void judge();
    [[nodiscard]] Sum latest(double seconds, double packets = 0) const;
    void mark_surge(double seconds);

    [[nodiscard]] static std::optional<Level> level_of(const std::vector<Sum>& sums,
                                                       double least_seconds);
    [[nodiscard]] std::optional<Level> level_around(SlotNumber slot, Sum Slot::*part) const;
    [[nodiscard]] std::optional<Level> recent_level(SlotNumber now) const;
    [[nodiscard]] std::optional<Level> young_level() const;
    [[nodiscard]] std::optional<Level> level_at(SlotNumber now) const;

    double factor_;
    bool in_bits_;
    std::deque<Step> steps_; ///< The last five minutes, which may yet prove to be a surge.
    double step_seconds_ = 0;
    std::map<SlotNumber, Slot> slots_;

    std::optional<SlotNumber> level_slot_; ///< The slot for which level_ was worked out.
    std::optional<Level> level_;
    Reading reading_;
    bool surging_ = false;
};

} // namespace weir::sensor
