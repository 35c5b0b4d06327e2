#include "user/sensor/triggers/gauge.hpp"

#include <algorithm>

#include <netinet/in.h>

#include "user/analysis/estimate.hpp"
#include "user/common/services.hpp"
#include "user/detect/prefix.hpp"
#include "user/history/reader.hpp"
#include "user/model/fixed.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

/// A surge of a few packets a second has dips by chance, so it is over only after this long.
constexpr Duration surge_rest = 30s;
constexpr std::size_t most_told_hosts = 1024;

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

bool watches_receivers(const Trigger& trigger) {
    return trigger.meter == Meter::services || (trigger.meter == Meter::busiest_host &&
                                                lists::metric_named(trigger.metric)->of_receivers);
}

/// Measures host.in or host.out, over samples that together lasted for `seconds`.
Measurement busiest_hosts(const Trigger& trigger, std::span<const SamplePtr> samples,
                          double seconds) {
    using analysis::HostKey;
    constexpr std::size_t most_named = 64;
    const bool inward = watches_receivers(trigger);
    detect::Map<HostKey> amounts;
    const auto add = [&](const HostKey& host, const Counter& traffic) {
        amounts.entry(host).second += trigger.in_bits ? 8 * traffic.bytes : traffic.packets;
    };
    for (const SamplePtr& sample : samples) {
        for (const Flow& flow : sample->flows)
            if (flow.is_ip())
                add(inward ? HostKey::destination(flow) : HostKey::source(flow), flow.traffic());
        for (const host_summary& host : sample->summaries)
            add(HostKey::of(host.family, host.address),
                inward ? host.received.traffic : host.sent.traffic);
    }

    const Sample& latest = *samples.back();
    const std::vector<Network> home = home_networks(*latest.config, latest.local_networks);
    // A trusted host may send as much as it likes, and a flood's target only answers the flood.
    const auto is_exempt = [&](const Address& host) {
        return !inward && !trigger.below &&
               (within(latest.config->trusted, host) || within(latest.findings.under_attack, host));
    };
    Measurement busiest{.convicted = true};
    std::vector<std::pair<double, Address>> over;
    for (const auto& [key, amount] : amounts.entries()) {
        const double rate = static_cast<double>(amount) / seconds;
        const bool is_over = !trigger.below && is_met(rate, trigger);
        if ((rate <= busiest.value && !is_over) || !within(home, key.address()) ||
            is_exempt(key.address()))
            continue;
        busiest.value = std::max(busiest.value, rate);
        if (is_over)
            over.emplace_back(rate, key.address());
    }
    std::ranges::sort(over, std::greater{});
    for (const auto& [rate, host] : std::span(over).first(std::min(over.size(), most_named)))
        busiest.hosts.push_back(Network::of(host));
    return busiest;
}

/// For Trigger::picks_protocol. Empty means all protocols.
std::vector<std::uint8_t> flooding_protocols(const NewFlowCounts& flows, double threshold) {
    const bool tcp = flows.tcp >= threshold;
    const bool udp = flows.udp >= threshold;
    const bool icmp = flows.icmp >= threshold;
    if (tcp && !udp && !icmp)
        return {IPPROTO_TCP};
    if (udp && !tcp && !icmp)
        return {IPPROTO_UDP};
    if (icmp && !tcp && !udp)
        return {IPPROTO_ICMP, IPPROTO_ICMPV6};
    return {};
}

} // namespace

void NewFlows::add(const Sample& sample, NewFlowCounts& counts) {
    constexpr std::size_t lookahead = 8; // Nearly every look-up is a cache miss.
    seen_.set_time(static_cast<detect::Second>(unix_seconds(sample.steady_start())));
    seen_.reserve(sample.flows.size() * remembered_seconds);
    NewFlowCounts rows;
    std::vector<std::uint64_t> hashes(sample.flows.size() + lookahead);
    std::ranges::transform(sample.flows, hashes.begin(),
                           [](const Flow& flow) { return flow_hash(&flow.key); });
    for (std::size_t i = 0; i < sample.flows.size(); ++i) {
        seen_.prefetch(hashes[i + lookahead]);
        const Flow& flow = sample.flows[i];
        if (!flow.is_ip() || seen_.touch(hashes[i]).idle <= remembered_seconds)
            continue;
        const int proto = flow.key.proto;
        rows.all += 1;
        rows.tcp += proto == IPPROTO_TCP ? 1 : 0;
        rows.udp += proto == IPPROTO_UDP ? 1 : 0;
        rows.icmp += is_icmp(proto) ? 1 : 0;
    }

    // Flows that lost their rows are taken to be new, and of the same mix as the others.
    const double all =
        rows.all +
        (sample.folded ? static_cast<double>(analysis::estimate(sample.folded->registers)) : 0);
    const double scale = all / std::max(rows.all, 1.0);
    counts.all += all;
    counts.tcp += rows.tcp * scale;
    counts.udp += rows.udp * scale;
    counts.icmp += rows.icmp * scale;
}

void Gauge::learn_anew(const Trigger& trigger, std::optional<Time> history_until) {
    usuals_ = usuals_for(trigger);
    unlearned_until_ = history_until;
}

void Gauge::inherit(const std::vector<Usual>& learned) {
    unlearned_until_.reset();
    for (std::size_t unit = 0; unit < learned.size(); ++unit)
        usuals_[unit].inherit(learned[unit]);
}

bool Gauge::measure(const Trigger& trigger, const Second& second, const HostMeter& hosts) {
    // Scaling a part of a second up would make a spike out of a few packets.
    const double seconds = second.length > 1s + clock_slack ? to_seconds(second.length) : 1;
    if (trigger.meter == Meter::hosts)
        measured_ = hosts.read(trigger);
    else if (trigger.meter == Meter::busiest_host)
        measured_ = busiest_hosts(trigger, second.samples, seconds);
    else if (trigger.meter == Meter::services)
        measured_ = services_.read(trigger);
    else if (trigger.meter == Meter::new_flows)
        measured_ = {second.flows.all / seconds};
    else
        measured_ = measure_traffic(trigger, second, seconds);
    // A part of a second can show that the traffic is high, but not that it is low.
    const bool is_part = second.cut_by_step || (trigger.below && second.length < 1s - clock_slack);
    return !is_part || is_met(measured_.value, trigger) != trigger.below;
}

Measurement Gauge::measure_traffic(const Trigger& trigger, const Second& second, double seconds) {
    const Counter traffic = std::exchange(traffic_, {});
    if (!trigger.of_usual)
        return {static_cast<double>(trigger.in_bits ? 8 * traffic.bytes : traffic.packets) /
                seconds};
    Measurement highest;
    const Duration length = std::max<Duration>(second.length, 1s);
    for (std::size_t unit = 0; unit < usuals_.size(); ++unit) {
        usuals_[unit].add(second.end - length, length, traffic);
        // Until the history is read, every morning would be a surge.
        if (usuals_[unit].reading().multiple > highest.value && !unlearned_until_) {
            highest.value = usuals_[unit].reading().multiple;
            highest_ = unit;
        }
    }
    return highest;
}

void Gauge::count(const Trigger& trigger, const Sample& sample) {
    if (trigger.meter <= Meter::totals)
        traffic_ += traffic_of(trigger, sample);
    else if (trigger.meter == Meter::services)
        services_.add(trigger, sample);
}

void Gauge::measure_lull(const Trigger& trigger, Time start, Duration length,
                         const HostMeter& hosts) {
    const bool has_hosts = trigger.meter == Meter::hosts && length < host_span;
    measured_ = has_hosts ? hosts.read(trigger) : Measurement{};
    if (trigger.meter == Meter::services && length < ServiceMeter::span)
        measured_ = services_.read(trigger);
    for (Usual& usual : usuals_) {
        usual.add(start, length, {});
        measured_.value = std::max(measured_.value, usual.reading().multiple);
    }
}

Condition Gauge::step(const Trigger& trigger, Duration elapsed) {
    const double value = measured_.value;
    const bool met = is_met(value, trigger);
    const bool is_back = !met && (trigger.below ? value * rearming_level >= trigger.threshold
                                                : value <= trigger.threshold * rearming_level);
    time_met_ = met ? time_met_ + elapsed : Duration{};
    time_back_ = is_back ? time_back_ + elapsed : Duration{};
    const auto is_untold = [&](const Network& host) { return !told_.contains(host); };
    return {.holds = met && time_met_ + timing_slack >= trigger.sustain,
            // A scanner that never stops must not hide the next one.
            .is_news = measured_.convicted && std::ranges::any_of(measured_.hosts, is_untold),
            .is_over = is_back && (!trigger.of_usual || time_back_ + timing_slack >= surge_rest)};
}

void Gauge::note_parties(const Trigger& trigger, const Second& second, bool is_armed) {
    if (trigger.meter >= Meter::hosts || trigger.below || !is_armed ||
        !is_met(measured_.value, trigger))
        parties_ = {};
    else
        for (const SamplePtr& sample : second.samples)
            if (sample->config->needs_flows())
                parties_.add(*sample,
                             usuals_.empty() ? trigger.in_bits : usuals_[highest_].in_bits());
}

void Gauge::state_value(Firing& firing) const {
    firing.value = measured_.value;
    if (usuals_.empty())
        return;
    firing.usual = usuals_[highest_].reading();
    firing.trigger.in_bits = usuals_[highest_].in_bits();
}

void Gauge::explain(Firing& firing, const Second& second) {
    const Trigger& trigger = firing.trigger;
    if (told_.size() > most_told_hosts)
        told_.clear();
    told_.insert(measured_.hosts.begin(), measured_.hosts.end());

    firing.onset = firing.time - std::max(second.length, trigger.sustain) -
                   (trigger.of_usual ? Usual::short_span : Duration{});
    firing.from = firing.onset - trigger.before;
    firing.parties = parties_;
    if (trigger.picks_protocol)
        firing.selection.protocols = flooding_protocols(second.flows, trigger.threshold);

    (watches_receivers(trigger) ? firing.blame.victims : firing.blame.culprits) = measured_.hosts;
    if (trigger.meter < Meter::hosts && firing.expression.empty())
        firing.blame = parties_.blame();
    else
        firing.blames_packets =
            firing.blame.culprits.empty() && !trigger.below && trigger.meter != Meter::services;
    if (firing.expression.empty())
        firing.selection.hosts = measured_.hosts;
    if (trigger.meter == Meter::hosts && firing.expression.empty()) {
        firing.onset -= host_span;
        firing.from = std::min(firing.from, firing.onset);
    }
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
