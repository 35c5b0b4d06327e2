#include "user/history/span.hpp"

#include <cmath>

#include <fmt/format.h>

#include "user/lists/catalogue.hpp"

namespace weir::history {
namespace {

constexpr std::size_t most_events = 100'000;

/// The bytes of each line in each five minutes.
class FiveMinutes {
public:
    /// A span that is no longer than five minutes has one mean, wherever the clock would cut it.
    explicit FiveMinutes(TimeRange span) : span_(span) {}

    void add(const Period& period, const Report& report) {
        const Time start =
            span_.until - span_.since <= slot_length ? span_.since : period.step_of(slot_length);
        if (slots_.empty() || slots_.back().start != start)
            slots_.push_back({start});
        slots_.back().length += report.length;
        const auto count = [&](Bytes& bytes, const Counter& traffic) {
            bytes.resize(slots_.size());
            bytes.back() = bytes.back().value_or(0) + traffic.bytes;
        };
        count(total_, report.totals.all);
        each_line(report, [&](const Name& name, const Counter& traffic, auto& /*rates*/) {
            count(lines_[name], traffic);
        });
    }

    /// Gives each line of `sum` its rates, and returns those of the total.
    Rates fill_in(Report& sum) const {
        std::vector<double> seconds;
        for (const Period& slot : slots_)
            seconds.push_back(seconds_of(slot, sum));
        each_line(sum, [&](const Name& name, const Counter& /*traffic*/, auto& rates) {
            rates = rates_of(lines_.at(name), seconds);
        });
        return rates_of(total_, seconds);
    }

private:
    /// For each five minutes; nothing where a line was not counted.
    using Bytes = std::vector<std::optional<std::uint64_t>>;
    /// Whether it is a fixed filter, its set, and its label unless it is the set's "other".
    using Name = std::tuple<bool, std::string, std::optional<std::string>>;

    static void each_line(auto& report, const auto& visit) {
        for (const bool fixed : {false, true})
            for (auto& set : fixed ? report.fixed : report.sets) {
                for (auto& line : set.lines)
                    visit({fixed, set.name, line.label}, line.traffic, line.rates);
                visit({fixed, set.name, std::nullopt}, set.other, set.other_rates);
            }
    }

    // A file has no periods for its silences, yet they count. And a moment that is left over at
    // either end must not pass for five minutes at its rate.
    static double seconds_of(const Period& slot, const Report& sum) {
        const Duration covered = std::min(slot.start + slot_length, sum.start + sum.length) -
                                 std::max(slot.start, sum.start);
        const Duration known = std::max(slot.length, is_replayed(sum) ? covered : Duration());
        return to_seconds(known >= std::chrono::minutes(1) ? known
                                                           : std::min(sum.length, slot_length));
    }

    /// As a carrier bills: the highest that is left without the top twentieth.
    static Rates rates_of(const Bytes& bytes, std::span<const double> seconds) {
        std::vector<std::uint64_t> means;
        for (std::size_t slot = 0; slot < bytes.size(); ++slot)
            if (const auto& known = bytes[slot]; known && seconds[slot] > 0)
                means.push_back(std::llround(8 * static_cast<double>(*known) / seconds[slot]));
        std::ranges::sort(means, std::greater{});
        return means.empty() ? Rates{} : Rates{means.front(), means[means.size() / 20]};
    }

    TimeRange span_;
    std::vector<Period> slots_; ///< Each with the time that was counted in it.
    Bytes total_;
    std::map<Name, Bytes> lines_;
};

void add_incidents(Report& sum, std::vector<Row> rows, const std::optional<Network>& host) {
    std::erase_if(rows, [&](const Row& row) { return host && !row.is_about(*host); });
    if (sum.list("suspects") != nullptr || !rows.empty())
        sum.lists.push_back({lists::find("incidents"), rows.size(), std::move(rows)});
}

} // namespace

Report sum_of(const Reader& history, std::span<const Period> periods, const SpanQuery& query) {
    const TimeRange range{periods.front().start, std::ranges::max(periods, {}, &Period::end).end()};
    Digest digest(query.scope);
    FiveMinutes five_minutes(range);
    const auto add = [&](const StoredDigest& stored) {
        digest.add(stored.report(), stored.tables());
        five_minutes.add(stored.period, stored.report());
        if (query.watch)
            query.watch(stored.period, stored.report());
    };
    history.each_digest(periods, add);

    Report sum = digest.report(query.top);
    sum.start = range.since;
    if (is_replayed(sum)) // As with -r.
        sum.length = range.until - range.since;
    sum.sum = {range.until, periods.size(), gaps_between(periods), five_minutes.fill_in(sum)};

    const auto overlap =
        std::ranges::adjacent_find(periods, [](const Period& one, const Period& next) {
            return one.end() - next.start > period_slack;
        });
    if (is_replayed(sum) && overlap != periods.end())
        sum.warnings.push_back(
            fmt::format("periods overlap at {}; packets that are in two files count twice",
                        iso_time(std::next(overlap)->start)));
    add_incidents(sum, history.incidents(range), query.scope.host);
    if (!query.scope.host)
        sum.events = history.events_of(periods.front().start, periods.back().start, most_events);
    if (sum.events.size() == most_events)
        sum.warnings.push_back(fmt::format("only the last {} events are listed", most_events));
    return sum;
}

} // namespace weir::history
