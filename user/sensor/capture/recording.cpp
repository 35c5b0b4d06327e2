#include "user/sensor/capture/recording.hpp"

#include <algorithm>
#include <chrono>
#include <set>

#include "user/sensor/triggers/host_meter.hpp"

namespace weir::sensor {
namespace {

/// A lead-in counts from the start of a second, which may be before the jump.
constexpr auto lead_up_margin = std::chrono::seconds(2);

/// A verdict may come some seconds after its cause, and a sample may be late.
constexpr auto firing_delay = std::chrono::seconds(10);

} // namespace

LinePosition line_of(const Trigger& trigger, const Config& config) {
    const auto set = std::ranges::find(config.sets, trigger.set, &FilterSet::name);
    const auto line = std::ranges::find(set->lines, trigger.label, &FilterLine::label);
    return {static_cast<std::size_t>(set - config.sets.begin()),
            static_cast<std::size_t>(line - set->lines.begin())};
}

std::string capture_expression(const Trigger& trigger, const Config& config) {
    if (!trigger.filter.empty())
        return trigger.filter;
    if (trigger.meter == Meter::line) {
        const LinePosition position = line_of(trigger, config);
        return config.sets[position.set].lines[position.line].expression;
    }
    if (trigger.syntax == TriggerSyntax::ourmon_worm)
        return "tcp[tcpflags] & tcp-syn != 0 or (ip6[6] = 6 and ip6[53] & tcp-syn != 0)";
    return trigger.syntax == TriggerSyntax::ourmon_flows ? "ip or ip6" : "";
}

std::optional<unsigned> mark_of(const std::string& expression, const Recording& recording) {
    const auto found = std::ranges::find(recording.marks, expression);
    if (expression.empty() || found == recording.marks.end())
        return std::nullopt;
    return found - recording.marks.begin();
}

Recording plan_recording(const Config& config, const Recording& previous) {
    if (config.triggers.empty())
        return {};
    std::set<std::string> wanted;
    for (const Trigger& trigger : config.triggers)
        wanted.insert(capture_expression(trigger, config));

    Recording plan{.everything = wanted.erase("") > 0,
                   .marks = previous.marks,
                   .snaplen = std::ranges::max(config.triggers, {}, &Trigger::snaplen).snaplen};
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
    for (const Trigger& trigger : config.triggers)
        longest = std::max<Duration>(
            {longest, trigger.before, trigger.meter == Meter::hosts ? host_span : Duration{}});
    return longest + lead_up_margin;
}

Duration onset_retention(const Config& config) {
    Duration sustain{};
    for (const Trigger& trigger : config.triggers)
        sustain = std::max(sustain, trigger.sustain);
    return longest_lead_up(config) + sustain + firing_delay;
}

} // namespace weir::sensor
