#include "user/sensor/capture/recording.hpp"

#include <algorithm>
#include <set>

namespace weir::sensor {

std::string capture_expression(const Trigger& trigger) {
    return trigger.filter.empty() ? trigger.line.expression : trigger.filter;
}

std::optional<unsigned> mark_of(const std::string& expression, const Recording& recording) {
    const auto found = std::ranges::find(recording.marks, expression);
    if (expression.empty() || found == recording.marks.end())
        return std::nullopt;
    return found - recording.marks.begin();
}

Recording plan_recording(const Config& config, const Recording& previous) {
    std::set<std::string> wanted;
    std::uint32_t snaplen = 0;
    for (const Trigger& trigger : config.triggers)
        if (trigger.captures) {
            wanted.insert(capture_expression(trigger));
            snaplen = std::max(snaplen, trigger.snaplen);
        }
    if (wanted.empty())
        return {};

    Recording plan{.everything = wanted.erase("") > 0, .marks = previous.marks, .snaplen = snaplen};
    for (std::string& mark : plan.marks)
        if (wanted.erase(mark) == 0)
            mark.clear();
    for (const std::string& expression : wanted)
        if (const auto unused = std::ranges::find(plan.marks, ""); unused != plan.marks.end())
            *unused = expression;
        else
            plan.marks.push_back(expression);
    while (!plan.marks.empty() && plan.marks.back().empty())
        plan.marks.pop_back();
    return plan;
}

} // namespace weir::sensor
