#include "user/sensor/capture/recording.hpp"

#include <algorithm>
#include <chrono>
#include <set>

#include "user/detect/kinds.hpp"
#include "user/sensor/triggers/host_meter.hpp"
#include "user/sensor/triggers/usual.hpp"

namespace weir::sensor {
namespace {

/// A lead-in counts from the start of a second, which may be before the jump.
constexpr auto lead_up_margin = std::chrono::seconds(2);

/// A verdict may come some seconds after its cause, and a sample may be late.
constexpr auto firing_delay = std::chrono::seconds(10);

} // namespace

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

Duration longest_lead_up(const Config& config) {
    Duration longest{};
    for (const Trigger& trigger : config.triggers) {
        // A culprit's capture reaches back as far as the attempts that convicted it.
        const bool of_culprits =
            trigger.meter == Meter::hosts ||
            std::ranges::any_of(detect::all_kinds, [&](auto* kind) {
                return kind->fires(trigger) && kind->role == AlarmKind::Role::culprit;
            });
        longest =
            std::max({longest, trigger.before + (trigger.of_usual ? Usual::short_span : Duration{}),
                      of_culprits ? host_span : Duration{}});
    }
    return longest + lead_up_margin;
}

Duration onset_retention(const Config& config) {
    Duration sustain{};
    for (const Trigger& trigger : config.triggers)
        sustain = std::max(sustain, trigger.sustain);
    return longest_lead_up(config) + sustain + firing_delay;
}

} // namespace weir::sensor
