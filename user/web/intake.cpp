#include "user/web/intake.hpp"

#include <algorithm>

#include "user/common/clock.hpp"
#include "user/common/error.hpp"
#include "user/common/progress.hpp"
#include "user/web/baselines/baseline.hpp"

namespace weir::web {
namespace {

/// A sensor's present is the period that it stored last, whatever it has stored for later dates.
/// Files may be read in any order, so their present is the latest new period. But dates that jump
/// days ahead and come back are taken for a wrong clock, and do not count.
Time present_of(const Report& last_stored, Time first_stored, const std::vector<Time>& by_date) {
    Time present = last_stored.start;
    if (is_replayed(last_stored))
        for (const Time start : by_date)
            if (start > present && (!PacketClock::is_step(present, start) || start == first_stored))
                present = start;
    return present;
}

} // namespace

Intake take_in(const history::Reader& history, const std::string& baseline_folder, State& state) {
    std::vector<Time> fresh = history.stored_after(state.time("read"));
    const auto read = [&](Time start) {
        std::optional<Report> report = history.at(start, history::Rows::verdicts);
        return report && is_undated(*report) ? std::nullopt : std::move(report);
    };
    std::optional<Report> last;
    while (!fresh.empty() && !(last = read(fresh.back())))
        fresh.pop_back();
    if (!last)
        return {state.time("shown"), Time::max()};
    std::vector<Time> by_date = fresh;
    std::ranges::sort(by_date);
    const Time present = present_of(*last, fresh.front(), by_date);

    // The marks go last, since it does no harm to give the baselines a period again after a kill.
    Baselines baselines(baseline_folder);
    std::vector<Graph> graphs; // Those of the period `seen`.
    Time seen;
    const auto save = [&](Time last_read, Time shown) {
        baselines.flush();
        state.add_lines(graphs, seen);
        state.set("shown", shown);
        state.set("read", last_read);
    };
    const bool in_order = fresh == by_date; // Else no one period marks how far this has come.
    ProgressLine progress("reading the history", true);
    for (std::size_t count = 0; const Time start : by_date) {
        progress.update(count++, by_date.size());
        const std::optional<Report> report = read(start);
        if (!report || start > present)
            continue;
        if (in_order && !graphs.empty() && align_down(start, history::day_length) > seen)
            save(seen, seen);
        if (const auto before = std::exchange(graphs, graphs_of(*report)); before != graphs)
            state.add_lines(before, seen);
        seen = start;
        baselines.add(*report, graphs, unix_seconds(present + last->length));
    }
    save(fresh.back(), present);
    baselines.remove_needless_copies(unix_seconds(present));
    return {present, by_date.front()};
}

} // namespace weir::web
