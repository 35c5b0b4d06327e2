#include "user/web/intake.hpp"

#include <algorithm>

#include "user/common/clock.hpp"
#include "user/common/error.hpp"
#include "user/common/progress.hpp"
#include "user/web/baselines/baseline.hpp"

namespace weir::web {
namespace {

/// A sensor's present is the period that it stored last, whatever it has stored for later dates.
/// Files may be read in any order, so of theirs it is the latest, short of a spell that lies days
/// ahead and that time came back from.
Time present_of(const Report& last_stored, Time first_stored, const std::vector<Time>& by_date) {
    Time present = last_stored.start;
    if (is_replayed(last_stored))
        for (const Time start : by_date)
            if (start > present && (!PacketClock::is_step(present, start) || start == first_stored))
                present = start;
    return present;
}

/// Adds up the lists of a day, and of each hour that has `fresh` periods. That begins anew from
/// the history's digests, unless the history has let some of those periods go.
void sum_lists(const history::Reader& history, history::SumStore& sums,
               std::span<const history::Period> fresh) {
    using history::Interval, history::interval_of, history::Period;
    const Interval day = interval_of(fresh.front(), day_seconds);
    std::vector<Period> stored = history.periods(day.range());
    std::erase_if(stored,
                  [&](const Period& period) { return interval_of(period, day_seconds) != day; });
    std::map<Interval, Duration> measured;
    for (const Period& period : stored)
        for (const std::int64_t length : {hour_seconds, day_seconds})
            measured[interval_of(period, length)] += period.length;

    for (const bool whole : {true, false}) {
        std::map<Interval, history::Digest> digests;
        for (const Period& period : fresh)
            for (const Interval slot : {interval_of(period, hour_seconds), day})
                if (!digests.contains(slot) && (measured[slot] >= sums.measured(slot)) == whole)
                    digests[slot];
        std::vector<Period> periods;
        std::ranges::copy_if(
            whole ? stored : fresh, std::back_inserter(periods), [&](const Period& period) {
                return digests.contains(day) || digests.contains(interval_of(period, hour_seconds));
            });
        const auto add = [&](const history::StoredDigest& digest) {
            const std::string_view tables = digest.tables;
            for (const Interval slot : {interval_of(digest.period, hour_seconds), day})
                if (const auto sum = digests.find(slot); sum != digests.end())
                    sum->second.add(digest.report, tables);
        };
        history.each_digest(periods, history::slot_length, add);
        for (const auto& [slot, digest] : digests)
            sums.add_lists(slot, digest, whole);
    }
}

} // namespace

Intake take_in(const history::Reader& history, const std::string& baseline_folder,
               history::SumStore& sums, KnownLines& lines) {
    std::vector<Time> fresh = history.stored_after(sums.mark("read"));
    const auto read = [&](Time start) {
        std::optional<Report> report = history.at(start, history::Rows::verdicts);
        return report && is_undated(*report) ? std::nullopt : std::move(report);
    };
    std::optional<Report> last;
    while (!fresh.empty() && !(last = read(fresh.back())))
        fresh.pop_back();
    if (!last) {
        const Time shown = sums.mark("shown");
        return {shown == Time::min() ? sums.mark("read") : shown, Time::max()};
    }
    std::vector<Time> by_date = fresh;
    std::ranges::sort(by_date);
    const Time present = present_of(*last, fresh.front(), by_date);

    // The sums go last: after a kill the others can be given a period again, and they cannot.
    Baselines baselines(baseline_folder);
    std::vector<history::Period> unsaved;
    const auto save = [&](Time mark, Time shown) {
        std::ranges::for_each(history::runs_of(unsaved, std::chrono::days(1)),
                              [&](auto day) { sum_lists(history, sums, day); });
        unsaved.clear();
        baselines.flush();
        lines.save();
        sums.commit(mark, shown);
    };
    const bool in_order = fresh == by_date; // Else no one period marks how far this has come.
    ProgressLine progress("reading the history", true);
    for (std::size_t count = 0; const Time start : by_date) {
        progress.update(count++, by_date.size());
        const std::optional<Report> report = read(start);
        if (!report)
            continue;
        const history::Period period{start, report->length};
        if (in_order && !unsaved.empty() &&
            history::interval_of(period, day_seconds) !=
                history::interval_of(unsaved.back(), day_seconds))
            save(unsaved.back().start, unsaved.back().start);
        unsaved.push_back(period);
        sums.add_sums(*report);
        if (start <= present) {
            const std::vector<Graph> graphs = graphs_of(*report);
            baselines.add(*report, graphs, unix_seconds(present + last->length));
            lines.add(report->start, graphs);
        }
    }
    save(fresh.back(), present);
    baselines.remove_needless_copies(unix_seconds(present));
    return {present, by_date.front()};
}

} // namespace weir::web
