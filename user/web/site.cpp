#include "user/web/site.hpp"

#include <filesystem>

#include <fcntl.h>
#include <linux/securebits.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "user/common/fd.hpp"
#include "user/common/file.hpp"
#include "user/history/span.hpp"
#include "user/web/drawing.hpp"
#include "user/web/intake.hpp"

namespace weir::web {
namespace {

/// Raised when the pages of one release no longer go with the style sheet of the next.
constexpr Time design(std::chrono::seconds(2));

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

bool has_stopped(const Report& latest, const Report& recent) {
    const Duration patience = 3 * recent.length + std::chrono::minutes(2);
    return !is_replayed(latest) && std::chrono::system_clock::now() >= latest.start + patience;
}

PageData gather(const history::Reader& history, const Baselines& baselines,
                const history::SumStore& sums, const Logbook& logbook, const KnownLines& lines,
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
    return {baselines,
            sums,
            logbook,
            latest,
            recent,
            end,
            has_stopped(latest, recent),
            current_span(latest, end - unix_seconds(since)),
            lines.graphs(present),
            sums.slots(present),
            logbook.between(end - history::hours_kept - hour_seconds, end + 1),
            history.events({}, events_shown)};
}

/// The start of the first period. An earlier release stored one of 1970 for an empty capture.
Time first_date(const history::Reader& history, const std::string& folder) {
    std::optional<Time> first;
    if (const std::optional<history::TimeRange> span = history.span())
        first = span->since;
    if (first == Time() && is_undated(history.after(Time::min()).value_or(Report{}))) {
        const std::optional<Report> next = history.after(Time());
        first = next ? std::optional(next->start) : std::nullopt;
    }
    if (!first)
        throw Error(
            fmt::format("the history in {} is empty; wait for the sensor's first period, or "
                        "give `weir run -r` a capture that has packets",
                        folder));
    return *first;
}

} // namespace

void update_site(const SiteFolders& folders, bool redraw) {
    const history::Reader history(folders.history, log_line);
    const Time since = first_date(history, folders.history);
    make_folder(folders.baselines, "--rrd");
    make_folder(folders.pages, "--www");
    create_files_as_owner_of(folders.baselines);
    const Fd lock = lock_folder(folders.baselines);

    history::SumStore sums(folders.baselines + "/summaries.db");
    KnownLines lines(sums.database());
    const Intake intake = take_in(history, folders.baselines, sums, lines);
    Logbook logbook(sums);
    std::vector<LogEntry> incidents = logbook.update(history, intake.earliest, intake.present);

    const Baselines baselines(folders.baselines);
    const PageData data = gather(history, baselines, sums, logbook, lines, since, intake.present);
    create_files_as_owner_of(folders.pages);
    const Time drawn = sums.mark("drawn"), end{std::chrono::seconds(data.end)};
    const Time stopped = data.has_stopped ? end : Time(); // Every page says so.
    write_pages(folders.pages, history, data,
                {.everything = redraw || drawn > end || sums.mark("stopped") != stopped ||
                               sums.mark("design") != design,
                 .lines = lines.has_new(),
                 .drawn = unix_seconds(std::min(drawn, intake.earliest)),
                 .incidents = std::move(incidents)});
    sums.set_mark("drawn", end);
    sums.set_mark("stopped", stopped);
    sums.set_mark("design", design);
}

} // namespace weir::web
