#include "tui/backend/stored_periods.hpp"

#include <utility>

#include "user/common/error.hpp"

namespace weir::tui {
namespace {

constexpr int periods_each_way = 120;
constexpr std::size_t most_stored_events = 500;

/// A sensor's first and last periods are short, so the longest nearby is the true one.
Duration period_near(const history::Reader& reader, const Report& report) {
    Duration longest = std::max<Duration>(report.length, std::chrono::seconds(1));
    for (const auto& neighbour : {reader.before(report.start), reader.after(report.start)})
        if (neighbour)
            longest = std::max(longest, neighbour->length);
    return std::chrono::round<std::chrono::seconds>(longest);
}

Time period_start(const Report& report, Duration step) {
    return align_down(report.start + report.length / 2, step);
}

/// A list that is not kept by host, such as that of ports, is then empty and not off.
ReportPtr with_lists_of(const Report& whole, Report about_host) {
    for (const Ranking& ranking : whole.lists)
        if (about_host.list(ranking.list->path) == nullptr)
            about_host.lists.push_back({ranking.list});
    return std::make_shared<const Report>(std::move(about_host));
}

} // namespace

void StoredPeriods::show(const ReportPtr& period, Snapshot& snapshot) {
    snapshot.report = period;
    snapshot.stored = true;
    snapshot.latest = false;
    snapshot.step = period_near(reader_, *period);
    snapshot.cursor = period_start(*period, snapshot.step);
    snapshot.trail = trail_around(snapshot.cursor, snapshot.step);
    snapshot.events =
        reader_.events({.until = snapshot.cursor + snapshot.step}, most_stored_events);
    if (!snapshot.host)
        return;

    Report about_host{.start = period->start, .length = period->length, .totals = period->totals};
    reader_.each_host_report({period->start, period->start + Duration(1)},
                             Network::of(*snapshot.host),
                             [&](const Report& report) { about_host = report; });
    snapshot.host_report = with_lists_of(*period, std::move(about_host));
}

void StoredPeriods::show(const Zoomed& span, Time place, std::size_t rows, Snapshot& snapshot,
                         const std::function<void()>& at_length) {
    const std::vector<history::Period> periods = reader_.periods({span.since, span.until});
    if (periods.empty())
        throw Error("the history no longer holds that time; press L");
    SteadyTime patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
    history::SpanQuery query{.top = rows, .grain = history::slot_length, .watch = [&](auto&&...) {
                                 if (std::chrono::steady_clock::now() > patience) {
                                     at_length();
                                     patience = SteadyTime::max();
                                 }
                             }};
    if (sum_.span != span || sum_.periods != periods.size() || !sum_.report) {
        sum_ = {span, periods.size()};
        add_up(periods, query);
    }
    if (snapshot.host && snapshot.host != sum_.host) {
        query.scope.host = Network::of(*snapshot.host);
        sum_.host_report = with_lists_of(*sum_.report, history::sum_of(reader_, periods, query));
        sum_.host = snapshot.host;
    }
    snapshot.report = sum_.report;
    snapshot.host_report = snapshot.host ? sum_.host_report : nullptr;
    snapshot.stored = true;
    snapshot.latest = false;
    snapshot.zoomed = span;
    snapshot.step = sum_.step;
    snapshot.cursor = align_down(place, sum_.step);
    snapshot.trail = sum_.trail;
    snapshot.events = reader_.events({span.since, span.until}, most_stored_events);
}

/// The graph has a point for each period if those are few, and else for each five minutes.
void StoredPeriods::add_up(std::span<const history::Period> periods, history::SpanQuery query) {
    const bool by_period = periods.size() <= 2 * periods_each_way &&
                           std::ranges::none_of(periods, &history::Period::has_expired);
    const Duration longest = std::ranges::max(periods, {}, &history::Period::length).length;
    sum_.step = std::max<Duration>(std::chrono::round<std::chrono::seconds>(longest),
                                   by_period ? std::chrono::seconds(1) : history::slot_length);
    const auto add_tick = [&](const history::Period& period, const Report& report) {
        Tick tick = ticks_.make(report, period.step_of(sum_.step),
                                std::max<Duration>(report.length, std::chrono::seconds(1)));
        absorb_last(tick, sum_.trail);
        sum_.trail.push_back(std::make_shared<const Tick>(std::move(tick)));
    };
    if (by_period)
        reader_.each_report(
            {periods.front().start, periods.back().start + Duration(1)},
            [&](const Report& report) {
                add_tick({report.start, report.length}, report);
            },
            history::Rows::verdicts);
    else
        query.watch = [&, watch = query.watch](const history::Period& period,
                                               const Report& report) {
            // Where only an hour or a day is left, each of its points has the mean.
            for (Time at = period.start;
                 at == period.start || at + history::period_slack < period.end(); at += sum_.step)
                add_tick({at, std::min(period.length, sum_.step)}, report);
            watch(period, report);
        };
    sum_.report = std::make_shared<const Report>(history::sum_of(reader_, periods, query));
}

/// Reads only the periods that the last trail lacked.
Trail StoredPeriods::trail_around(Time cursor, Duration step) {
    const Time stored_until = reader_.span().value_or(history::TimeRange{}).until;
    const history::TimeRange range{cursor - periods_each_way * step,
                                   std::min(cursor + periods_each_way * step, stored_until)};
    if (std::exchange(step_, step) != step) {
        loaded_.clear();
        loaded_range_ = {range.since, range.since};
    }
    load_ticks({range.since, std::min(loaded_range_.since, range.until)});
    load_ticks({std::max(loaded_range_.until, range.since), range.until});
    loaded_range_ = range;
    std::erase_if(loaded_, [&](const auto& entry) {
        return entry.first < range.since || entry.first >= range.until;
    });

    Trail trail;
    for (const auto& entry : loaded_)
        trail.push_back(entry.second);
    return trail;
}

void StoredPeriods::load_ticks(history::TimeRange range) {
    if (range.since < range.until)
        reader_.each_report(
            range,
            [this](const Report& report) {
                const Time start = period_start(report, step_);
                const Duration length = std::max<Duration>(report.length, std::chrono::seconds(1));
                loaded_[start] = std::make_shared<const Tick>(ticks_.make(report, start, length));
            },
            history::Rows::verdicts);
}

} // namespace weir::tui
