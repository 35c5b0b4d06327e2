#pragma once

#include <deque>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// A sample of the flows of each of the last 30 seconds.
class Past {
public:
    static constexpr Second span = 30;

    void add(Second now, TraceSpan traces) {
        if (traces.empty())
            return;
        // Once a second is over it needs less detail.
        if (!seconds_.empty() && seconds_.back().first != now && size() > most_traces)
            for (auto& [time, old] : seconds_)
                if (old.size() > most_traces / span)
                    old = thinned(old, old.size() / 2);
        if (seconds_.empty() || seconds_.back().first != now)
            seconds_.emplace_back(now, Traces{});
        const Traces kept = thinned(traces, traces_in_second);
        Traces& latest = seconds_.back().second;
        latest.insert(latest.end(), kept.begin(), kept.end());
    }

    void expire(Second now) {
        while (!seconds_.empty() && seconds_.front().first + span <= now)
            seconds_.pop_front();
    }

    /// Visits those of the seconds from `first` to `last`.
    void for_each(Second first, Second last, const auto& visit) const {
        for (const auto& [time, traces] : seconds_)
            if (time >= first && time <= last)
                std::ranges::for_each(traces, visit);
    }

    /// Those that `chosen` is true for leave the past.
    Traces take(Second first, Second now, const auto& chosen) {
        Traces taken;
        for (auto& [time, traces] : seconds_) {
            if (time < first)
                continue;
            for (const Trace& trace : traces)
                if (chosen(trace))
                    taken.emplace_back(trace).grow_older(now - time);
            std::erase_if(traces, chosen);
        }
        return taken;
    }

private:
    static constexpr std::size_t traces_in_second = 4096, most_traces = 8192;

    [[nodiscard]] std::size_t size() const {
        std::size_t sum = 0;
        for (const auto& [time, traces] : seconds_)
            sum += traces.size();
        return sum;
    }

    std::deque<std::pair<Second, Traces>> seconds_;
};

} // namespace weir::detect
