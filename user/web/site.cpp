#include "user/web/site.hpp"

#include <filesystem>

#include <fcntl.h>
#include <linux/securebits.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "user/common/clock.hpp"
#include "user/common/fd.hpp"
#include "user/common/file.hpp"
#include "user/common/progress.hpp"
#include "user/history/span.hpp"
#include "user/model/config.hpp"
#include "user/web/drawing.hpp"
#include "user/web/migration.hpp"

namespace weir::web {
namespace {

/// Raised when the pages of one release no longer go with the style sheet of the next.
constexpr std::int64_t design = 3;

/// What root makes in a service's folder must belong to the service, or its next run fails. Root
/// keeps its rights meanwhile.
void create_files_as_owner_of(std::filesystem::path path) {
    if (geteuid() != 0)
        return;
    struct stat owner {};
    for (path = std::filesystem::absolute(path);
         stat(path.c_str(), &owner) != 0 && path.has_relative_path();)
        path = path.parent_path();
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0) {
        setfsgid(owner.st_gid);
        setfsuid(owner.st_uid);
    }
}

void make_folder(const std::string& path, std::string_view option) {
    create_files_as_owner_of(path);
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error || access(path.c_str(), W_OK) != 0)
        throw Error(fmt::format(
            "{}; name a folder that can be written with {}",
            SystemError("cannot write in " + path, error ? error.value() : errno).what(), option));
}

/// Waits for any other run on the same baselines.
Fd lock_folder(const std::string& path) {
    Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder || flock(folder.get(), LOCK_EX) != 0)
        throw SystemError("cannot lock " + path);
    return folder;
}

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

struct Intake {
    Time present;  ///< The start of the period at which the pages end.
    Time earliest; ///< Of the periods that were new; Time::max() if none was.
};

/// Brings the history's new periods into the baselines.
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

ChartSpan current_span(const Report& latest, std::int64_t measured) {
    if (measured <= minutes_span.seconds())
        return minutes_span;
    return latest.length <= std::chrono::minutes(10) ? hour_span : day_span;
}

Report with_period_before(const history::Reader& history, const Report& latest) {
    const std::optional<Report> before = history.before(latest.start);
    if (!before || is_undated(*before) || 10 * latest.length >= 9 * before->length)
        return latest;
    const std::array<history::Period, 2> both{
        {{before->start, before->length}, {latest.start, latest.length}}};
    return history::gaps_between(both).empty() ? history::sum_of(history, both, {}) : latest;
}

/// The time since the sensor's last period, if that is so long that it must have stopped.
std::optional<Gap> silence_after(const Report& latest, const Report& recent) {
    const Time now = std::chrono::system_clock::now(), end = latest.start + latest.length;
    const Duration patience = 3 * recent.length + std::chrono::minutes(2);
    return is_replayed(latest) || now < latest.start + patience
               ? std::nullopt
               : std::optional(Gap{end, now - end});
}

Slots slots_up_to(const history::Reader& history, Time present) {
    Slots slots;
    for (const auto& [length, shown] :
         {std::pair(hour_seconds, hours_shown), {day_seconds, days_shown}})
        for (const auto& [start, overview] : history::overviews(
                 history, std::chrono::seconds(length),
                 {present - std::chrono::seconds(shown), present + history::period_slack}))
            slots[{length, unix_seconds(start)}] = overview;
    return slots;
}

/// A period's heading has the home networks, unless an earlier release stored it.
std::vector<Network> home_of(const history::Reader& history, const Report& period) {
    std::vector<Network> home;
    history.each_heading({period.start, period.start + std::chrono::milliseconds(1)},
                         [&](auto& heading) { home = heading.home; });
    return home_networks({}, home);
}

PageData gather(const history::Reader& history, const Baselines& baselines, const State& state,
                Time since, Time present) {
    const Report latest = history.before(present + std::chrono::milliseconds(1)).value_or(Report{});
    // If the report of the present is damaged, the one before it stands in.
    if (latest.start != present && (latest.sources.empty() || !history.has(present)))
        throw Error(
            fmt::format("the baselines reach {}, which the history does not; if they come from "
                        "another sensor or a wrong clock, move them away or give another --rrd",
                        iso_time(present)));
    const Report recent = with_period_before(history, latest);
    const std::int64_t end = whole_seconds_of(latest).end;
    const std::optional<Gap> silence = silence_after(latest, recent);
    // An earlier release stored a period of 1970 for an empty capture. No gap follows that.
    const Time oldest =
        std::max(present - std::chrono::seconds(days_shown), Time(std::chrono::seconds(1)));
    PageData data{
        baselines,
        history,
        LogReader(history, {oldest, latest.start + latest.length + history::period_slack}, silence),
        latest,
        recent,
        end,
        silence.has_value(),
        current_span(latest, end - unix_seconds(since)),
        state.graphs(oldest, present),
        slots_up_to(history, present),
        home_of(history, latest)};
    data.week = data.log.between(end - hours_shown - hour_seconds, end + 1);
    return data;
}

/// The start of the first period. An earlier release stored one of 1970 for an empty capture.
Time first_date(const history::Reader& history, const std::string& folder) {
    std::optional<Report> first = history.after(Time::min());
    if (first && is_undated(*first))
        first = history.after(Time());
    if (!first)
        throw Error(
            fmt::format("the history in {} is empty; wait for the sensor's first period, or "
                        "give `weir run -r` a capture that has packets",
                        folder));
    return first->start;
}

} // namespace

void update_site(const SiteOptions& options) {
    // The migrated summaries do not tell sent from received, so hosts are drawn without them.
    const history::Reader without_older(options.history, {}, "");
    const Time since = first_date(without_older, options.history);
    make_folder(options.baselines, "--rrd");
    make_folder(options.pages, "--www");
    create_files_as_owner_of(options.baselines);
    const Fd lock = lock_folder(options.baselines);

    State state(options.baselines);
    migrate_summaries(without_older, options.baselines, state);
    const history::Reader history(options.history, log_line, options.baselines);
    const Intake intake = take_in(history, options.baselines, state);
    const auto last_incident = static_cast<std::int64_t>(without_older.last_incident_id());

    const Baselines baselines(options.baselines);
    const PageData data = gather(history, baselines, state, since, intake.present);
    create_files_as_owner_of(options.pages);
    const Time drawn = state.time("drawn"), end{std::chrono::seconds(data.end)};
    const Time stopped = data.has_stopped ? end : Time(); // Every page says so.
    write_pages(options.pages, without_older, data,
                {.everything = options.redraw || drawn > end || state.time("stopped") != stopped ||
                               state.mark("design") != design,
                 .drawn = unix_seconds(std::max(std::min(drawn, intake.earliest), Time())),
                 .last_incident = state.mark("incident")});
    state.set("drawn", end);
    state.set("stopped", stopped);
    state.set("design", design);
    state.set("incident", last_incident);
}

} // namespace weir::web
