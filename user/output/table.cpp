// A report for people: what the link carried, whether anything is wrong, then the lists.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "user/common/services.hpp"
#include "user/common/text.hpp"
#include "user/detect/kinds.hpp"
#include "user/model/trouble.hpp"
#include "user/output/brief.hpp"
#include "user/output/formats.hpp"
#include "user/output/report_grids.hpp"

namespace weir::output {
namespace {

std::string span_text(Duration length) {
    const auto seconds = std::chrono::round<std::chrono::seconds>(length).count();
    if (seconds >= 2 * day_seconds)
        return fmt::format("{} d {} h", seconds / day_seconds, seconds % day_seconds / 3600);
    if (seconds >= 3600)
        return fmt::format("{} h {} min", seconds / 3600, seconds % 3600 / 60);
    if (seconds >= 120)
        return fmt::format("{} min {} s", seconds / 60, seconds % 60);
    return fmt::format("{:.{}f} s", to_seconds(length), length < std::chrono::seconds(1) ? 3 : 1);
}

std::string title_of(const Report& report) {
    std::string title = report.sysname.empty() ? "" : report.sysname + ": ";
    for (const SourceCounts& source : report.sources) {
        const bool hooked = !source.hook.empty() && source.hook != "file";
        title += source.name == "-" ? "standard input" : source.name;
        title += hooked ? fmt::format(" ({}), ", source.hook) : ", ";
    }
    title +=
        fmt::format("{} from {}", span_text(report.length), utc_text(unix_seconds(report.start)));
    if (report.sum)
        title += " to " +
                 utc_text(unix_seconds(std::chrono::round<std::chrono::seconds>(report.sum->end)));
    return printable(title + " UTC");
}

std::string traffic_line(std::string_view name, const Counter& traffic, Duration length) {
    const auto bytes = static_cast<double>(traffic.bytes);
    std::string text = fmt::format("  {:<10} {} packets, {}", name, grouped(traffic.packets),
                                   si_quantity(bytes, "B"));
    if (const double seconds = to_seconds(length); seconds > 0)
        text += fmt::format(": {}, {}", si_quantity(8 * bytes / seconds, "bit/s"),
                            si_quantity(static_cast<double>(traffic.packets) / seconds, "pps"));
    return text + '\n';
}

/// "5 of about 1,000"
std::string part_of(std::size_t shown, std::uint64_t count, const char* doubt = "") {
    return (shown == count ? "" : grouped(shown) + " of ") + doubt + grouped(count);
}

/// This fills an ordinary terminal at its full height, with room for the prompt.
constexpr std::size_t most_brief_lines = 45;

std::string clock_text(Moment time) {
    return utc_text(unix_seconds(time.value_or(Time())));
}

/// "incident 7: from 2027-01-31 12:00:00 to 12:00:30, at up to 10.0 kpps and 38.6 Mbit/s"
std::string incident_note(const Row& incident) {
    const std::string start = clock_text(incident.get<Moment>("start")),
                      end = clock_text(incident.get<Moment>("end"));
    const std::size_t date = start.find(' ') + 1;
    const AlarmKind* kind = detect::kind_named(incident.text("kind"));
    std::string text = fmt::format("incident {}: ", incident.count("id"));
    text += !incident.get<Moment>("end")
                ? "open since " + start
                : fmt::format("{} to {}", start,
                              end.substr(end.starts_with(start.substr(0, date)) ? date : 0));
    if (kind != nullptr && kind->is_volumetric)
        text += ", up to " + incident.get<Peak>("peak").text();
    return incident.count("blocked") > 0 ? text + "; " + blocked_text(incident.count("blocked"))
                                         : text;
}

class Table {
public:
    Table(const Report& report, const FormatOptions& options)
        : report_(report), options_(options), brief_(options.brief && options.list.empty()) {}

    std::string text() && {
        add_summary();
        if (suspects_ != nullptr)
            add_suspects();
        if (incidents_ != nullptr)
            add_incidents();
        if (brief_)
            add_brief_lists();
        else
            add_all_lists();
        return std::move(text_);
    }

private:
    void add_all_lists() {
        add_section("sets", "Filter-sets", set_grid(report_.sets, report_));
        add_section("fixed", "Fixed filters", set_grid(report_.fixed, report_));
        for (const Ranking& ranking : report_.lists)
            if (&ranking != suspects_ && &ranking != incidents_)
                add_ranking(ranking);
        add_events();
        add_footer();
    }

    /// Alarms and events are not ordinary, so their lines do not count against the limit.
    void add_brief_lists() {
        Brief brief(report_);
        // A configuration may turn on only lists that a brief table leaves out.
        if (brief.lists.empty() && report_.sets.empty())
            return add_all_lists();
        shortened_ = true;
        const std::string head = text_;
        constexpr std::size_t footer_lines = 3;
        std::size_t lines = 0;
        do { // On a narrow terminal a row may take two lines, so this shrinks by halves.
            text_.clear();
            for (const Ranking& ranking : brief.lists)
                add_ranking(ranking);
            add_section("sets", "Filter-sets", set_grid(brief.sets(), report_));
            lines = summary_lines_ + std::ranges::count(text_, '\n') + footer_lines;
        } while (lines > most_brief_lines && brief.shrink((lines - most_brief_lines + 1) / 2));
        text_.insert(0, head);
        add_events();
        add_footer();
    }

    void add_line(std::string_view line, Emphasis emphasis) {
        text_ += emphasised(line, emphasis, options_.colour) + '\n';
    }

    void add_summary() {
        const Totals& totals = report_.totals;
        text_ += options_.first ? "" : "\n";
        add_line(title_of(report_), Emphasis::strong);
        text_ += traffic_line("Total", totals.all, report_.length);
        if (totals.outbound.packets > 0) {
            text_ += traffic_line("In", totals.all - totals.outbound, report_.length);
            text_ += traffic_line("Out", totals.outbound, report_.length);
        }
        if (report_.sum)
            add_span(*report_.sum);
        if (totals.dropped > 0)
            add_line(
                fmt::format("  Dropped    {} packets ({}) were lost before weir could count them",
                            grouped(totals.dropped),
                            share_text(totals.dropped, totals.dropped + totals.all.packets)),
                Emphasis::alarm);
        for (const std::string& name : with_unknown_drops(report_.sources))
            text_ += fmt::format("  Dropped    unknown on {}, whose driver does not count them\n",
                                 printable(name));
        if (totals.blocked > 0)
            text_ += fmt::format(
                "  Blocked    {} packets ({}) of floods, which the totals include\n",
                grouped(totals.blocked), share_text(totals.blocked, totals.all.packets));
        if (totals.malformed > 0)
            text_ += fmt::format("  Malformed  {} packets\n", grouped(totals.malformed));
        if (!report_.exact_except.empty())
            add_line(fmt::format("  Flood      Too many flows to keep at {}.\n"
                                 "             Totals, sets and all other flows are exact.",
                                 listed(report_.exact_except)),
                     Emphasis::alarm);
        else if (!report_.exact)
            add_line(
                "  Not exact  There were more flows than max_flows. Totals and sets are exact;\n"
                "             rows give lower bounds, and counts of distinct things are estimates.",
                Emphasis::alarm);
        add_findings();
        summary_lines_ = std::ranges::count(text_, '\n');
    }

    void add_span(const Summed& sum) {
        text_ += fmt::format("  5 minutes  peak {}, 95th percentile {}\n",
                             si_quantity(static_cast<double>(sum.rates.peak), "bit/s"),
                             si_quantity(static_cast<double>(sum.rates.p95), "bit/s"));
        if (sum.gaps.empty())
            return;
        const Gap& longest = *std::ranges::max_element(sum.gaps, {}, &Gap::length);
        add_line(fmt::format("  Gap        Nothing is stored of {} from {} UTC{}",
                             span_text(longest.length), utc_text(unix_seconds(longest.start)),
                             sum.gaps.size() > 1
                                 ? fmt::format(", the longest of {}", grouped(sum.gaps.size()))
                                 : ""),
                 Emphasis::alarm);
    }

    /// A sum shows few of its events, since a whole night's would push its lists out of sight.
    void add_events() {
        constexpr std::size_t brief_events = 10;
        const std::span<const Event> all = report_.events;
        if (!brief_ || !report_.sum || all.size() <= brief_events)
            return add_section("events", "Events", event_grid(all));
        shortened_ = true;
        add_section("events",
                    fmt::format("Events (the last {})", part_of(brief_events, all.size())),
                    event_grid(all.last(brief_events)));
    }

    void add_findings() {
        if (suspects_ != nullptr && suspects_->rows.empty())
            text_ += options_.host.empty()
                         ? "  No floods or scans\n"
                         : fmt::format("  No flood at {}, and no scan by it\n", options_.host);
        if (const auto& irc = report_.irc)
            text_ += fmt::format("  IRC        {} JOIN, {} PING, {} PONG, {} PRIVMSG\n",
                                 grouped(irc->join), grouped(irc->ping), grouped(irc->pong),
                                 grouped(irc->privmsg));
    }

    /// Who a suspect and its peer are. Its targets would make the line too long.
    void introduce(Grid& grid, const Row& suspect) const {
        AboutMap about;
        for (const std::string& text : {suspect.suspect().short_text(), suspect.text("peer")})
            if (const auto host = Address::parse(text); host && report_.about.contains(*host))
                about[*host] = report_.about.at(*host);
        if (!about.empty())
            grid.add_note(introduction(about));
    }

    /// A brief table has each suspect's latest incidents under it, and not in a list of their own.
    [[nodiscard]] Grid suspect_grid() const {
        constexpr std::size_t most_notes = 3;
        const std::vector<const Column*> columns = suspects_->list->shown_in({});
        const bool has_incidents = brief_ && incidents_ != nullptr;
        std::map<std::string, std::vector<const Row*>> by_subject;
        for (const Row& incident : has_incidents ? incidents_->rows : std::span<const Row>())
            by_subject[suspects_->list->identity(incident)].push_back(&incident);
        Grid grid(headings_of(*suspects_->list, report_, columns));
        for (const Row& suspect : suspects_->rows) {
            grid.add(cells_of(suspect, report_, columns));
            introduce(grid, suspect);
            const std::span own(by_subject[suspects_->list->identity(suspect)]);
            if (own.size() > most_notes)
                grid.add_note(fmt::format("{} earlier incidents", own.size() - most_notes));
            for (const Row* incident : own.last(std::min(own.size(), most_notes)))
                grid.add_note(incident_note(*incident));
        }
        return grid;
    }

    void add_suspects() {
        add_section("suspects",
                    fmt::format("SUSPECTS ({}){}", suspects_->count,
                                report_.sum ? ", each in its worst period" : ""),
                    suspect_grid(), suspects_->rows.empty() ? Emphasis::strong : Emphasis::alarm);
        if (!options_.list.empty() && options_.list != "suspects")
            return;
        // Never wrapped, so that it can be copied.
        for (const Row& suspect : suspects_->rows) {
            if (const auto& filter = suspect.get<FloodFilter>("filter"); !filter.pcap.empty()) {
                add_line(fmt::format("  At {}, this matches {}:", suspect.suspect().short_text(),
                                     filter.effect()),
                         Emphasis::faint);
                text_ += fmt::format("    {}\n", printable(filter.pcap));
            }
            for (const Unfiltered& each : suspect.get<std::vector<Unfiltered>>("unfiltered"))
                add_advice(suspect.suspect(), each);
        }
    }

    void add_advice(const Network& target, const Unfiltered& unfiltered) {
        constexpr std::size_t indent = 4;
        add_line(fmt::format("  No filter for {} at {}:", printable(unfiltered.vector),
                             target.short_text()),
                 Emphasis::faint);
        const std::size_t width = options_.width > indent ? options_.width - indent : SIZE_MAX;
        text_ += fmt::format("    {}\n", wrapped(printable(unfiltered.advice), width, indent));
    }

    [[nodiscard]] std::vector<Row> incidents_of_no_suspect() const {
        std::set<std::string> named;
        for (const Row& suspect : report_.rows("suspects"))
            named.insert(suspect.list->identity(suspect));
        std::vector<Row> rows;
        for (const Row& incident : incidents_->rows)
            if (rows.size() < incidents_->list->brief_rows &&
                (named.empty() || !named.contains(suspects_->list->identity(incident))))
                rows.push_back(incident);
        return rows;
    }

    /// With its times a row is too wide for its evidence, so that has lines of its own.
    void add_incidents() {
        if (options_.list.empty() ? incidents_->rows.empty() : options_.list != "incidents")
            return;
        const std::vector<Row> rows = brief_ ? incidents_of_no_suspect() : incidents_->rows;
        std::vector<const Column*> columns = incidents_->list->shown_in({});
        std::erase(columns, incidents_->list->find(Column::Kind::prose));
        Grid grid(headings_of(*incidents_->list, report_, columns));
        for (const Row& row : rows) {
            grid.add(cells_of(row, report_, columns));
            introduce(grid, row);
            if (row.count("blocked") > 0)
                grid.add_note(blocked_text(row.count("blocked")));
            const AlarmKind* kind = detect::kind_named(row.text("kind"));
            if (kind != nullptr && !kind->is_suspect)
                grid.add_note(row.text("evidence"));
            else if (options_.list.empty()) // The suspects, above, have the rest.
                continue;
            else
                grid.add_note(
                    fmt::format("{}; {} in all", row.text("evidence"),
                                si_quantity(static_cast<double>(row.count("bytes")), "B")));
            if (const std::string& filter = row.get<FloodFilter>("filter").pcap; !filter.empty())
                grid.add_note("filter:  " + filter);
            for (const Unfiltered& each : row.get<std::vector<Unfiltered>>("unfiltered"))
                grid.add_note(each.text());
            if (!row.text("file").empty())
                grid.add_note("capture: " + row.text("file"));
        }
        add_section("incidents",
                    fmt::format("Incidents ({})", part_of(rows.size(), incidents_->count)), grid);
    }

    /// An empty list is left out, unless it was asked for.
    void add_section(std::string_view path, std::string_view title, const Grid& grid,
                     Emphasis emphasis = Emphasis::strong) {
        if (options_.list.empty() ? grid.empty() : options_.list != path)
            return;
        text_ += '\n';
        add_line(title, emphasis);
        text_ += grid.text(options_.colour, options_.width);
    }

    void add_ranking(const Ranking& ranking) {
        const List& list = *ranking.list;
        if (!options_.list.empty() && options_.list != list.path)
            return;
        const std::span<const Row> rows = ranking.rows;
        has_errors_ |= std::ranges::any_of(rows, &Row::error);
        if (list.is_of_services()) {
            const double share = report_.quality.value_or(Qualities{}).sampled();
            return add_section(
                list.path,
                fmt::format("{} ({}){}", list.title, part_of(rows.size(), ranking.count),
                            share < 1 ? ", estimated from a sample of " + ratio_text(share) : ""),
                service_grid(rows, report_));
        }
        const char* doubt = list.estimates_count && !report_.sum ? "about " : "at least ";
        add_section(list.path,
                    fmt::format("{} ({})", list.title,
                                part_of(rows.size(), ranking.count,
                                        report_.exact && ranking.unkept == 0 ? "" : doubt)),
                    list_grid(list, rows, report_, brief_));
    }

    /// The top of a long table has scrolled away by now, so the alarm is repeated.
    void add_footer() {
        const bool alarmed = options_.list.empty() && !report_.rows("suspects").empty();
        if (alarmed || shortened_ || has_errors_)
            text_ += '\n';
        if (alarmed) {
            const std::size_t count = suspects_->rows.size();
            add_line(fmt::format("{} suspect{}: see the top of this report.", count,
                                 count == 1 ? "" : "s"),
                     Emphasis::alarm);
        }
        if (has_errors_)
            add_line("ERROR is the most bytes by which a row may be short of the truth.",
                     Emphasis::faint);
        if (shortened_)
            add_line("--all shows every list; --list NAME shows one list; --top N shows N rows.",
                     Emphasis::faint);
    }

    const Report& report_;
    const FormatOptions& options_;
    const Ranking* suspects_ = report_.list("suspects");
    const Ranking* incidents_ = report_.list("incidents");
    bool brief_;
    std::size_t summary_lines_ = 0;
    bool shortened_ = false, has_errors_ = false;
    std::string text_;
};

} // namespace

std::string format_events(std::span<const Event> events, const FormatOptions& options) {
    return event_grid(events).text(options.colour, options.width);
}

std::string format_table(const Report& report, const FormatOptions& options) {
    return Table(report, options).text();
}

} // namespace weir::output
