#pragma once

#include <deque>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// A flow sample of each of the last tuning::recent_seconds.
class RecentFlows {
public:
    void add(Second now, FlowSpan flows) {
        if (flows.empty())
            return;
        // Earlier seconds are only added up, so they are thinned further when room is short.
        if (!seconds_.empty() && seconds_.back().first != now && size() > tuning::recent_flows)
            for (auto& [time, old] : seconds_)
                if (old.size() > tuning::recent_flows / tuning::recent_seconds)
                    old = thinned(old, old.size() / 2);
        if (seconds_.empty() || seconds_.back().first != now)
            seconds_.emplace_back(now, FlowSample{});
        const FlowSample kept = thinned(flows, tuning::latest_second_flows);
        FlowSample& latest = seconds_.back().second;
        latest.insert(latest.end(), kept.begin(), kept.end());
    }

    void expire(Second now) {
        while (!seconds_.empty() && seconds_.front().first + tuning::recent_seconds <= now)
            seconds_.pop_front();
    }

    /// Visits the flows of the seconds from `first` to `last`.
    void for_each(Second first, Second last, const auto& visit) const {
        for (const auto& [time, flows] : seconds_)
            if (time >= first && time <= last)
                std::ranges::for_each(flows, visit);
    }

    /// Removes and returns the flows from second `first` on for which `chosen` is true.
    FlowSample take(Second first, Second now, const auto& chosen) {
        FlowSample taken;
        for (auto& [time, flows] : seconds_) {
            if (time < first)
                continue;
            for (const WeightedFlow& flow : flows)
                if (chosen(flow))
                    taken.emplace_back(flow).grow_older(now - time);
            std::erase_if(flows, chosen);
        }
        return taken;
    }

private:
    [[nodiscard]] std::size_t size() const {
        std::size_t sum = 0;
        for (const auto& [time, flows] : seconds_)
            sum += flows.size();
        return sum;
    }

    std::deque<std::pair<Second, FlowSample>> seconds_;
};

} // namespace weir::detect
