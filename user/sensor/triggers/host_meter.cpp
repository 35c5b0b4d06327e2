#include "user/sensor/triggers/host_meter.hpp"

#include <algorithm>

#include "user/lists/catalogue.hpp"

namespace weir::sensor {
namespace {

/// The worst hosts may all be trusted, so this many are ranked in order to find one that is not.
constexpr std::size_t ranked_hosts = 1000;
constexpr std::size_t most_culprits = 64;

/// The meter handles about this many flows a second. With more, it skips some updates.
constexpr std::size_t rows_per_second = 50'000;
constexpr std::size_t most_skipped_updates = 4;

} // namespace

void HostMeter::configure(const Config& config) {
    request_ = lists::request_for(config);
    request_.rows.clear();
    request_.syn_by_work_weight = false;
    for (const Trigger& trigger : config.triggers) {
        if (trigger.meter != Meter::hosts)
            continue;
        const lists::Metric::InRules& rule = lists::metric_named(trigger.metric)->rule;
        request_.rows[rule.list] = lists::find(rule.list)->verdicts ? SIZE_MAX : ranked_hosts;
    }
    if (const auto limits = detect::limits_of_triggers(config)) {
        request_.rows["suspects"] = ranked_hosts;
        request_.suspects = *limits;
        request_.of_bursts = true;
    }
    updates_to_skip_ = 0;
}

void HostMeter::add(SamplePtr sample) {
    if (request_.rows.empty())
        return;
    recent_.add(analysis::thinned_if_dense(std::move(sample)));
    ++unread_;
}

void HostMeter::update() {
    const std::deque<SamplePtr>& samples = recent_.samples();
    if (request_.rows.empty() || samples.empty())
        return;
    const Sample& latest = *samples.back();
    const Time end = latest.steady_end();
    const bool expired = end < window_start_ || end - window_start_ > host_span;
    const bool after_lull =
        samples.size() == 1 ||
        latest.steady_start() - samples[samples.size() - 2]->steady_start() > host_span / 6;
    if (updates_to_skip_ > 0 && !after_lull) {
        --updates_to_skip_;
        return;
    }

    if (expired || window_.empty() || unread_ > samples.size())
        rebuild(samples, end);
    else
        for (std::size_t i = samples.size() - unread_; i < samples.size(); ++i)
            window_.add(*samples[i]);
    unread_ = 0;

    report_ = lists::make_report(window_, request_);
    updates_to_skip_ = std::min(window_.flows().size() / rows_per_second, most_skipped_updates);
}

// A window cannot drop its oldest sample, so it is built anew once that has expired. With many
// flows that is costly, so the window starts a few seconds short and can then be extended for as
// long.
void HostMeter::rebuild(const std::deque<SamplePtr>& samples, Time end) {
    std::size_t rows = 0;
    auto first = samples.end();
    for (; first != samples.begin(); --first) {
        const Sample& sample = *first[-1];
        const Duration age = end - (sample.steady_start() + sample.length / 2);
        const Duration span = host_span - std::chrono::seconds(std::min(rows / rows_per_second,
                                                                        most_skipped_updates));
        if (age < Duration::zero() || age > span)
            break;
        rows += sample.rows();
        window_start_ = sample.steady_start() + sample.length / 2;
    }
    window_.clear();
    std::for_each(first, samples.end(), [this](const SamplePtr& sample) { window_.add(*sample); });
}

Measurement HostMeter::read(const Trigger& trigger) const {
    const lists::Metric& metric = *lists::metric_named(trigger.metric);
    const lists::Metric::InRules& rule = metric.rule;
    if (metric.level)
        return count_hosts(metric);

    Measurement listed;
    const std::span<const Row> rows = report_.rows(rule.list);
    const auto worst = std::ranges::find_if(rows, [this](const Row& row) {
        return !within(request_.trusted, row.host()) && !is_target(row);
    });
    if (worst != rows.end())
        listed = {static_cast<double>(worst->count(rule.column)), {Network::of(worst->host())}};

    // A suspect is preferred to the list's first row, because the lists miss ARP sweeps and rank a
    // scan's victim beside the scanner.
    Measurement convicted = worst_suspects(trigger);
    return convicted.hosts.empty() && listed.value >= convicted.value ? listed : convicted;
}

Measurement HostMeter::count_hosts(const lists::Metric& metric) const {
    Measurement counted{static_cast<double>(metric.level(report_).value_or(0))};
    for (const Row& row : report_.rows(metric.rule.list))
        if (metric.rule.is_counted(row, request_) && !is_target(row) &&
            counted.hosts.size() < most_culprits)
            counted.hosts.push_back(Network::of(row.host()));
    return counted;
}

/// A flood's target is no culprit, although its answers put it at the top of the lists.
bool HostMeter::is_target(const Row& row) const {
    return within(window_.findings().under_attack, row.host());
}

Measurement HostMeter::worst_suspects(const Trigger& trigger) const {
    const AlarmKind* kind = detect::scan_kind_of(trigger);
    Measurement worst{.convicted = true};
    for (const Row& suspect : report_.rows("suspects")) {
        if (kind == nullptr || suspect.text("kind") != kind->name)
            continue;
        const auto count = static_cast<double>(suspect.count("count"));
        worst.value = std::max(worst.value, count);
        if (is_met(count, trigger) && worst.hosts.size() < most_culprits)
            worst.hosts.push_back(suspect.suspect());
    }
    return worst;
}

} // namespace weir::sensor
