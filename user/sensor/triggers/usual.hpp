// What a line usually carries at this time of day; docs/reference/triggers.md has the method.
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
        double rate = 0, usual = 0; ///< Each second.
    };

    /// What is above `factor` times the usual is a surge, and is not learned.
    Usual(double factor, bool in_bits) : factor_(factor), in_bits_(in_bits) {}

    /// In the order of time. Time that is never added is unknown, and not silent.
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
        double peak = 0; ///< The highest rate over short_span,
        double blur = 1; ///< or over so many times that, which hides a part of it.

        void add(const Sum& more);
        [[nodiscard]] double rate() const { return seconds > 0 ? amount / seconds : 0; }
    };

    struct Step {
        SlotNumber slot = 0;
        Sum sum;
        bool is_surge = false;
    };

    struct Slot {
        Sum all, calm;
    };

    /// Rates, over several slots.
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

    std::optional<SlotNumber> level_slot_; ///< For which level_ was worked out from slots_.
    std::optional<Level> level_;
    Reading reading_;
    bool surging_ = false;
};

} // namespace weir::sensor
