// A trigger's rule: METRIC > THRESHOLD.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"
#include "user/lists/metrics.hpp"
#include "user/model/fixed.hpp"

namespace weir::config {
namespace {

/// The last, since a label may hold one too.
std::size_t sign_of(std::string_view rule) {
    return rule.find_last_of("<>");
}

std::string_view subject_of(std::string_view rule) {
    return trimmed(rule.substr(0, sign_of(rule)));
}

std::string_view threshold_of(std::string_view rule) {
    rule.remove_prefix(sign_of(rule) + 1);
    return trimmed(rule.substr(rule.starts_with('=') ? 1 : 0));
}

bool read_rate(Trigger& trigger, Quantity threshold, const lists::Metric& metric) {
    static const std::map<std::string, double> prefixes{
        {"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}};
    if (threshold.unit == "s" && metric.rule.units.front() == "ms")
        threshold = {1000 * threshold.number, "ms"};
    for (const auto& [prefix, factor] : prefixes)
        for (const std::string_view unit : metric.rule.units)
            if (threshold.unit.starts_with(prefix) &&
                trimmed(threshold.unit.substr(prefix.size())) == unit) {
                trigger.threshold = threshold.number * factor;
                trigger.in_bits = unit == "bit/s";
                return true;
            }
    return false;
}

/// "5x usual", which one of the metric's units may follow.
void read_multiple(Trigger& trigger, Quantity threshold, const lists::Metric& metric) {
    if (trigger.meter > Meter::totals)
        throw UsageError(fmt::format("weir learns what is usual for total, drops and lines, not "
                                     "for {}; write its threshold like {}",
                                     shown(subject_of(trigger.rule)), metric.rule.example));
    const std::string words = lower_case(threshold.unit);
    const std::string_view times = trimmed(std::string_view(words).substr(0, words.find("usual")));
    const std::string_view unit = trimmed(std::string_view(words).substr(words.find("usual") + 5));
    const std::vector<std::string_view>& units = metric.rule.units;
    if ((times != "x" && times != "×") || (!unit.empty() && std::ranges::count(units, unit) == 0))
        throw UsageError(fmt::format("{} is no multiple such as 5x usual, or 5x usual pps",
                                     shown(threshold_of(trigger.rule))));
    if (trigger.below || threshold.number <= 1)
        throw UsageError("a rule on what is usual needs > and a multiple above 1; for silence, "
                         "write one like \"total < 10 pps\"");
    trigger.of_usual = true;
    trigger.threshold = threshold.number;
    trigger.in_bits = unit == "bit/s";
    trigger.in_either = unit.empty() && units.size() > 1;
}

void read_threshold(Trigger& trigger, const lists::Metric& metric) {
    const std::string_view text = threshold_of(trigger.rule), subject = subject_of(trigger.rule);
    const Quantity threshold = to_quantity(text);
    if (lower_case(threshold.unit).find("usual") != std::string::npos)
        return read_multiple(trigger, threshold, metric);
    if (!read_rate(trigger, threshold, metric))
        throw UsageError(fmt::format("{} has the wrong unit for {}; write it like {}", shown(text),
                                     shown(subject), metric.rule.example));
    if (trigger.below && (trigger.meter == Meter::hosts || trigger.meter == Meter::incidents))
        throw UsageError(fmt::format("< is for rates, and {} is a count", shown(subject)));
    if (trigger.below && trigger.meter == Meter::services)
        throw UsageError(fmt::format("< is for rates; a low {} is no trouble", shown(subject)));
    if (trigger.below && !trigger.or_equal && trigger.threshold == 0)
        throw UsageError("no rate is below 0; for silence, write <= 0");
}

/// libpcap's keywords for a header move the offsets of all that follows them, in other lines too.
bool moves_offsets(const FilterLine& line) {
    return std::ranges::any_of(std::array{"vlan", "mpls", "pppoes", "geneve"}, [&](auto* keyword) {
        return line.expression.find(keyword) != std::string::npos;
    });
}

std::string none_of(const FilterSet& set) {
    constexpr std::size_t most_lines = 32;
    if (set.lines.size() > most_lines || std::ranges::any_of(set.lines, moves_offsets))
        return "";
    std::string any;
    for (const FilterLine& line : set.lines)
        any += fmt::format("{}({})", any.empty() ? "" : " or ", line.expression);
    return any.empty() ? "" : fmt::format("not ({})", any);
}

/// Those that the operator wrote come first, since they hide any other of the same name.
std::vector<std::vector<WatchedLine>> lines_by_precedence(const Config& config) {
    std::vector<WatchedLine> written, others, fixed;
    const auto add = [](const FilterSet& set, std::size_t place, bool is_fixed, auto& lines,
                        auto& rest) {
        for (std::size_t i = 0; i < set.lines.size(); ++i)
            lines.push_back(
                {is_fixed, set.name, set.lines[i].label, place, i, set.lines[i].expression});
        if (set.counts_other)
            rest.push_back({is_fixed, set.name, "", place, 0, none_of(set)});
    };
    for (std::size_t place = 0; const FilterSet& set : config.sets)
        add(set, place++, false, written, others);
    for (std::size_t place = 0; const FixedSet& set : fixed_sets(config.fixed))
        add(set, place++, true, fixed, fixed);
    return {written, others, fixed};
}

std::string name_of(const WatchedLine& line) {
    return line.set + "." + (line.label.empty() ? "other" : line.label);
}

/// A line may be called host.in or dns.response, and then the rule means that line.
bool may_be_line(const Trigger& trigger) {
    return trigger.meter == Meter::line || trigger.meter == Meter::busiest_host ||
           trigger.meter == Meter::services;
}

[[noreturn]] void refuse_subject(std::string_view subject, const Config& config) {
    const FixedFilters all{true, std::array<std::uint16_t, 2>{}, FixedRange{}, Network{}, true};
    const auto is_of = [&](const FilterSet& set) { return subject.starts_with(set.name + "."); };
    for (const FilterSet& set : config.sets)
        if (subject == set.name + ".other")
            throw UsageError(
                fmt::format("{} is not counted, because of bpf-noxtra", shown(subject)));
    for (const FixedSet& set : fixed_sets(all))
        if (is_of(set) && !std::ranges::any_of(config.sets, is_of) &&
            !std::ranges::any_of(fixed_sets(config.fixed), is_of))
            throw UsageError(
                fmt::format("{} needs the directive fixed_{}", shown(subject), set.name));

    std::vector<std::string> known;
    for (const std::vector<WatchedLine>& lines : lines_by_precedence(config))
        std::ranges::transform(lines, std::back_inserter(known), name_of);
    for (const lists::Metric& metric : lists::metrics())
        if (!metric.rule.name.empty())
            known.emplace_back(metric.rule.name);
    throw UsageError(
        fmt::format("{} is no SET.LABEL of this configuration and no metric; {}", shown(subject),
                    did_you_mean(subject, known).value_or("weir.conf(5) lists the metrics")));
}

} // namespace

void read_rule(Trigger& trigger) {
    const std::string_view rule = trigger.rule;
    const std::size_t sign = sign_of(rule);
    if (sign == std::string_view::npos)
        throw UsageError(
            fmt::format("the rule {} needs > or <, as in \"total > 100 Mbit/s\"", shown(rule)));
    trigger.below = rule[sign] == '<';
    trigger.or_equal = rule.substr(sign + 1).starts_with('=');

    const lists::Metric* metric = lists::metric_named(lower_case(subject_of(rule)));
    trigger.meter = metric != nullptr ? metric->rule.meter : Meter::line;
    trigger.metric = metric != nullptr ? metric->rule.name : "";
    trigger.needs_services = metric != nullptr && metric->needs_services;
    // A line's unit is judged once the line is known, lest a misspelt metric be blamed on its unit.
    if (metric != nullptr && !may_be_line(trigger))
        read_threshold(trigger, *metric);
}

void bind_rule(Trigger& trigger, const Config& config) {
    if (!may_be_line(trigger))
        return;
    const std::string_view subject = subject_of(trigger.rule);
    for (const std::vector<WatchedLine>& lines : lines_by_precedence(config)) {
        const auto matches = std::ranges::count(lines, subject, name_of);
        if (matches > 1)
            throw UsageError(
                fmt::format("{} fits more than one line; rename a set or label that has a dot",
                            shown(subject)));
        if (matches == 1) {
            trigger.meter = Meter::line;
            trigger.metric.clear();
            trigger.needs_services = false;
            trigger.line = *std::ranges::find(lines, subject, name_of);
            return read_threshold(trigger, *lists::metric_named("total")); // It has the same units.
        }
    }
    if (trigger.meter == Meter::line)
        refuse_subject(subject, config);
    read_threshold(trigger, *lists::metric_named(trigger.metric));
}

} // namespace weir::config
