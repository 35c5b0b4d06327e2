#include "user/analysis/counters.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

namespace weir::analysis {

namespace {

constexpr std::size_t event_limit = 1000;
constexpr std::size_t warning_limit = 100;

std::vector<SetReport> blank_sets(const Config& config) {
    std::vector<SetReport> sets;
    for (const FilterSet& set : config.sets) {
        sets.push_back({.name = set.name, .unit = set.unit});
        for (const FilterLine& line : set.lines)
            sets.back().lines.push_back({.label = line.label, .expression = line.expression});
    }
    return sets;
}

/// The fixed filters that are on, with Ourmon's labels. A filter's counters are consecutive.
struct FixedLayout {
    std::vector<SetReport> filters;
    std::vector<fixed_counter> first_counters;

    explicit FixedLayout(const FixedFilters& fixed) {
        if (fixed.protocols)
            add("ipproto", FIXED_TCP, {"tcp", "udp", "icmp"});
        if (const auto& ports = fixed.tcp_ports)
            add("tcp3", FIXED_PORT_FIRST,
                {std::to_string(ports->front()), std::to_string(ports->back())});
        if (const auto& range = fixed.range)
            add("iprange1", FIXED_RANGE, {range->first_label + "-" + range->second_label});
        if (fixed.cast)
            add("cast", FIXED_MULTICAST, {"mcast", "ucast", "bcast"});
        if (fixed.sizes)
            add("size", FIXED_TINY, {"tiny", "small", "med", "big"}, Unit::packets);
    }

    void add(const char* name, fixed_counter first, const std::vector<std::string>& labels,
             Unit unit = Unit::bytes) {
        first_counters.push_back(first);
        filters.push_back({.name = name, .unit = unit});
        for (const std::string& label : labels)
            filters.back().lines.push_back({.label = label});
    }
};

/// Gives new sets the counts of the lines that they share with the old.
std::vector<SetReport> carried_over(const std::vector<SetReport>& old,
                                    std::vector<SetReport> sets) {
    using Name = std::string_view;
    std::map<std::tuple<Name, Name, Name>, Counter> lines;
    std::map<Name, Counter> others;
    for (const SetReport& set : old) {
        others[set.name] = set.other;
        for (const LineReport& line : set.lines)
            lines[{set.name, line.label, line.expression}] = line.traffic;
    }
    for (SetReport& set : sets) {
        if (!others.contains(set.name))
            continue;
        set.other = others[set.name];
        for (LineReport& line : set.lines)
            line.traffic = lines[{set.name, line.label, line.expression}];
    }
    return sets;
}

void add_once(std::vector<std::string>& texts, const std::string& text) {
    if (std::ranges::find(texts, text) == texts.end())
        texts.push_back(text);
}

} // namespace

void Counters::add(const Sample& sample) {
    add_time(sample);
    if (sample.config != config_)
        adopt(sample.config);
    local_networks_ = sample.local_networks;
    for (const SourceCounts& source : sample.sources)
        add_source(source);
    sum_.totals += sample.totals;
    add_sets(sample);
    add_fixed(sample);
    irc_.join += sample.irc[IRC_JOIN];
    irc_.ping += sample.irc[IRC_PING];
    irc_.pong += sample.irc[IRC_PONG];
    irc_.privmsg += sample.irc[IRC_PRIVMSG];
    add_notices(sample);
}

void Counters::adopt(const ConfigPtr& config) {
    FixedLayout fixed(config->fixed);
    sum_.sets = carried_over(sum_.sets, blank_sets(*config));
    sum_.fixed = carried_over(sum_.fixed, std::move(fixed.filters));
    first_counters_ = std::move(fixed.first_counters);
    config_ = config;
}

void Counters::add_time(const Sample& sample) {
    if (!config_)
        sum_.start = sample.start;
    // A file's empty seconds have no samples, and a live clock may be set at any time.
    if (!sample.replayed) {
        sum_.length += sample.length;
        return;
    }
    const Time end = std::max(sum_.start + sum_.length, sample.start + sample.length);
    sum_.start = std::min(sum_.start, sample.start);
    sum_.length = end - sum_.start;
}

void Counters::add_source(const SourceCounts& source) {
    const auto known = std::ranges::find(sum_.sources, source.name, &SourceCounts::name);
    if (known == sum_.sources.end()) {
        sum_.sources.push_back(source);
        return;
    }
    known->hook = source.hook;
    known->ifindex = source.ifindex;
    known->packets += source.packets;
    known->dropped += source.dropped;
}

void Counters::add_sets(const Sample& sample) {
    for (std::size_t i = 0; i < std::min(sum_.sets.size(), sample.sets.size()); ++i) {
        SetReport& set = sum_.sets[i];
        const SetSample& more = sample.sets[i];
        for (std::size_t line = 0; line < std::min(set.lines.size(), more.lines.size()); ++line)
            set.lines[line].traffic += more.lines[line];
        set.other = config_->sets[i].counts_other ? set.other + more.other : Counter{};
    }
}

void Counters::add_fixed(const Sample& sample) {
    for (std::size_t i = 0; i < sum_.fixed.size(); ++i) {
        Counter matched{};
        std::size_t counter = first_counters_[i];
        for (LineReport& line : sum_.fixed[i].lines) {
            line.traffic += sample.fixed[counter];
            matched += sample.fixed[counter++];
        }
        sum_.fixed[i].other += sample.totals.all - matched;
    }
}

void Counters::add_notices(const Sample& sample) {
    for (const Event& event : sample.events) {
        if (sum_.events.size() < event_limit)
            sum_.events.push_back(event);
        else
            ++events_left_out_;
    }
    for (const std::string& warning : sample.warnings)
        if (sum_.warnings.size() < warning_limit)
            add_once(sum_.warnings, warning);
}

std::vector<Network> Counters::home() const {
    return home_networks(*config_, local_networks_);
}

Report Counters::report() const {
    Report report = sum_;
    report.sysname = config_->sysname;
    if (config_->irc)
        report.irc = irc_;
    report.warnings = config_->warnings;
    for (const std::string& warning : sum_.warnings)
        add_once(report.warnings, warning);
    if (events_left_out_ > 0)
        report.warnings.push_back(fmt::format("only the first {} of {} events are listed",
                                              event_limit, event_limit + events_left_out_));
    return report;
}

} // namespace weir::analysis
