#include <algorithm>

#include <fmt/format.h>

#include "user/cli/options.hpp"
#include "user/cli/printer.hpp"
#include "user/common/error.hpp"
#include "user/common/progress.hpp"
#include "user/common/text.hpp"
#include "user/common/time.hpp"
#include "user/history/span.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/grid.hpp"

namespace weir::cli {
namespace {

Time time_option(std::string_view option, const std::string& text, Time now) {
    if (const std::optional<Time> time = parse_when(text, now))
        return *time;
    throw UsageError(fmt::format("{} \"{}\" is not a time; try 2h, yesterday, 14:30, 2027-01-31 or "
                                 "2027-01-31T12:00:00Z",
                                 option, text));
}

history::TimeRange range_asked_for(const Options& options) {
    const Time now = std::chrono::system_clock::now();
    history::TimeRange range;
    if (options.since)
        range.since = time_option("--since", *options.since, now);
    if (options.until)
        range.until = time_option("--until", *options.until, now);
    if (range.since > range.until)
        throw UsageError(fmt::format("--since ({}) is after --until ({})", iso_time(range.since),
                                     iso_time(range.until)));
    return range;
}

Report shortened(Report report, std::size_t top) {
    for (Ranking& ranking : report.lists)
        if (!ranking.list->verdicts)
            ranking.rows.resize(std::min(ranking.rows.size(), top));
    report.forget_unlisted_names();
    return report;
}

/// Passes over the periods in which the list that was asked for was off, unless that is all of
/// them.
class StoredReportPrinter {
public:
    explicit StoredReportPrinter(const Options& options)
        : top_(options.top), printer_(as_series(options.output)) {}

    void add(const Report& report) {
        try {
            if (top_)
                printer_(shortened(report, *top_));
            else
                printer_(report);
        } catch (const UsageError& error) {
            refusal_ = error.what();
        }
    }

    void finish() const {
        if (!printer_.has_printed() && !refusal_.empty())
            throw UsageError(refusal_);
    }

private:
    static output::FormatOptions as_series(output::FormatOptions options) {
        options.series = true;
        return options;
    }

    std::optional<std::size_t> top_;
    ReportPrinter printer_;
    std::string refusal_;
};

/// A line for each period: a week of whole tables would bury what the host did.
class HostTimeline {
public:
    void add(const Report& report) {
        const std::span<const Row> hosts = report.rows("hosts"), syn = report.rows("syn");
        const auto size = [&](std::string_view way) -> std::string {
            Counter all{};
            for (const Row& host : hosts)
                all += host.get<Counter>(way);
            return hosts.empty() ? "-" : si_quantity(static_cast<double>(all.bytes), "B");
        };
        std::uint64_t syns = 0;
        for (const Row& host : syn)
            syns += host.count("syns");
        grid_.add({iso_time(report.start), size("sent"), size("received"),
                   syn.empty() ? "-" : grouped(syns), busiest_flow(report), suspicions(report)});
    }

    void finish() const {
        if (!grid_.empty())
            print(grid_.text(output_takes_colour(), output_width()));
    }

private:
    static std::string busiest_flow(const Report& report) {
        const Row* busiest = nullptr;
        for (const Ranking& ranking : report.lists)
            if (ranking.list->is_of_flows() && !ranking.rows.empty() &&
                (busiest == nullptr || ranking.rows[0].traffic().bytes > busiest->traffic().bytes))
                busiest = ranking.rows.data();
        return busiest != nullptr ? busiest->name(">") : "-";
    }

    static std::string suspicions(const Report& report) {
        std::string text;
        for (const Row& suspect : report.rows("suspects"))
            text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", suspect.text("kind"),
                                suspect.text("evidence"));
        return text;
    }

    output::Grid grid_{{"PERIOD", ">SENT", ">RECEIVED", ">SYNS", "BUSIEST FLOW", "SUSPECT"}};
};

/// One table, however many periods the events came in.
class EventTable {
public:
    explicit EventTable(const Options& options) : options_(options.output) {}

    void add(const Report& report) {
        events_.insert(events_.end(), report.events.begin(), report.events.end());
    }

    void finish() const {
        if (!events_.empty())
            print(output::format_events(events_, options_));
    }

private:
    output::FormatOptions options_;
    std::vector<Event> events_;
};

/// One for the whole of `range`, or with -a for each such time in it.
void each_sum(const history::Reader& history, history::TimeRange range, const Options& options,
              std::optional<std::size_t> top, const history::Reader::Visitor& visit) {
    const std::vector<history::Period> periods = history.periods(range);
    ProgressLine progress("adding up");
    const auto show_progress = [&](const history::Period& done, const Report& /*report*/) {
        progress.update(history::place_of(done, periods), periods.size());
    };
    const history::SpanQuery query{.scope = {options.host, output::list_asked_for(options.output)},
                                   .top = top,
                                   .watch = show_progress};
    std::vector<history::Period> left_out;
    for (const auto run : history::runs_of(periods, options.period)) {
        Report sum = history::sum_of(history, run, query);
        ProgressLine::clear();
        // A capture or a sensor may well begin a moment after the round time that is asked for.
        if (options.since && run.data() == periods.data() &&
            range.since < run.front().start - history::slot_length &&
            history.beginning() == run.front().start)
            sum.warnings.push_back(
                fmt::format("the history begins at {}, so it has only part of this span",
                            iso_time(run.front().start)));
        if (sum.sum.value_or(Summed{}).periods == 0)
            left_out.insert(left_out.end(), run.begin(), run.end());
        else if (!options.host || std::ranges::any_of(sum.lists, &Ranking::count))
            visit(sum);
    }
    if (!left_out.empty())
        log_line(history::left_out_warning(left_out));
}

/// Returns whether there was any report.
bool print_history(const history::Reader& history, history::TimeRange range, const Options& options,
                   auto output, std::optional<std::size_t> top = {}) {
    bool found = false;
    const auto visit = [&](const Report& report) {
        found = true;
        output.add(report);
    };
    if (options.sum || options.period)
        each_sum(history, range, options, top ? top : options.top, visit);
    else if (options.output.list == "events")
        history.each_eventful_report(range, visit);
    else if (options.host)
        history.each_host_report(range, *options.host, visit);
    else
        history.each_report(range, visit);
    output.finish();
    return found;
}

/// Returns whether anything is stored of that time.
bool print_incidents(const history::Reader& history, history::TimeRange range,
                     const Options& options) {
    constexpr std::size_t most_events = 1'000'000;
    std::optional<Report> report = history.incident_report(range);
    if (!report)
        return false;
    Ranking& incidents = report->lists.front();
    if (options.host)
        incidents.count -= std::erase_if(
            incidents.rows, [&](const Row& row) { return !row.is_about(*options.host); });
    for (const Event& event : history.events(range, most_events))
        if (event.kind == "omitted")
            report->warnings.push_back(iso_time(event.time) + " " + event.text);
    ReportPrinter(options.output)(*report);
    return true;
}

bool print_span(const history::Reader& history, history::TimeRange range, const Options& options) {
    const std::string& list = options.output.list;
    const bool is_table = options.output.format == output::Format::table;
    if (list == "incidents" && !options.period)
        return print_incidents(history, range, options);
    if (is_table && list == "events")
        return print_history(history, range, options, EventTable(options));
    if (is_table && list.empty() && options.host && (options.period || !options.sum))
        return print_history(history, range, options, HostTimeline(), max_rows);
    return print_history(history, range, options, StoredReportPrinter(options));
}

void explain_nothing(const history::Reader& history, const Options& options) {
    const std::optional<history::TimeRange> span = history.span();
    if (!span)
        return log_line("the history is empty; wait for the sensor's first period");
    const std::string what = options.output.list == "events" ? "there is no event"
                             : options.host ? "no list names " + options.host->short_text()
                                            : "there is no period";
    const Time beginning = history.beginning();
    log_line(fmt::format("{} in that time; the history runs from {} to {}{}", what,
                         iso_time(span->since), iso_time(span->until),
                         beginning < span->since
                             ? ", and --sum has its hours or days from " + iso_time(beginning)
                             : ""));
}

} // namespace

int dump_history_command(const Options& options) {
    const history::TimeRange range = range_asked_for(options);
    const std::string& list = options.output.list;
    if (const List* asked = lists::find(list);
        options.host && asked != nullptr && !asked->id && list != "incidents")
        throw UsageError(
            fmt::format("the history does not keep {} by host; leave out --host", list));

    const history::Reader history(options.out_directory.value_or("."), log_line);
    if (!print_span(history, range, options))
        explain_nothing(history, options);
    return 0;
}

} // namespace weir::cli
