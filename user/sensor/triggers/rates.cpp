#include "user/sensor/triggers/rates.hpp"

#include <algorithm>

#include "user/history/reader.hpp"
#include "user/lists/metrics.hpp"
#include "user/model/fixed.hpp"

namespace weir::sensor {
namespace {

/// Nothing if the line was not counted then, or had another expression.
std::optional<Counter> stored_traffic_of(const Trigger& trigger, const Report& report) {
    if (trigger.meter == Meter::totals)
        return lists::metric_named(trigger.metric)->count(report.totals);
    const WatchedLine& watched = trigger.line;
    const std::vector<SetReport>& sets = watched.is_fixed ? report.fixed : report.sets;
    const auto set = std::ranges::find(sets, watched.set, &SetReport::name);
    if (set == sets.end())
        return std::nullopt;
    if (watched.label.empty())
        return set->other;
    const auto line = std::ranges::find(set->lines, watched.label, &LineReport::label);
    if (line == set->lines.end() || (!watched.is_fixed && line->expression != watched.expression))
        return std::nullopt;
    return line->traffic;
}

} // namespace

Counter traffic_of(const Trigger& trigger, const Sample& sample) {
    if (trigger.meter == Meter::totals)
        return lists::metric_named(trigger.metric)->count(sample.totals);
    const WatchedLine& line = trigger.line;
    const auto pick = [&](const SetSample& set) {
        return line.label.empty() ? set.other : set.lines[line.line_index];
    };
    return line.is_fixed ? pick(fixed_sets(sample.config->fixed)[line.set_index].counts_in(sample))
                         : pick(sample.sets[line.set_index]);
}

std::vector<Usual> usuals_for(const Trigger& trigger) {
    std::vector<Usual> usuals;
    for (const bool in_bits : {true, false})
        if (trigger.of_usual && (trigger.in_either || trigger.in_bits == in_bits))
            usuals.emplace_back(trigger.threshold, in_bits);
    return usuals;
}

std::vector<std::vector<Usual>> usuals_from_history(const std::vector<Trigger>& triggers,
                                                    const std::string& directory, Time until) {
    constexpr auto longest_lull = std::chrono::minutes(5);
    std::vector<std::vector<Usual>> usuals;
    std::ranges::transform(triggers, std::back_inserter(usuals), usuals_for);
    Time read_until;
    const auto learn = [&](const Report& report) {
        // A file has no periods for its silences. A sensor has none while it is stopped.
        const bool after_lull = is_replayed(report) && report.start - read_until <= longest_lull;
        for (std::size_t i = 0; i < triggers.size(); ++i)
            if (const std::optional<Counter> traffic = stored_traffic_of(triggers[i], report))
                for (Usual& usual : usuals[i]) {
                    if (after_lull)
                        usual.add(read_until, report.start - read_until, {});
                    usual.add(report.start, report.length, *traffic);
                }
        read_until = report.start + report.length;
    };
    try {
        history::Reader(directory).each_report({until - Usual::memory, until}, learn,
                                               history::Rows::verdicts);
    } catch (const std::exception&) { // NOLINT(*-empty-catch): it makes do with what it has.
    }
    return usuals;
}

} // namespace weir::sensor
