#include "user/web/pages/chart.hpp"

#include <algorithm>
#include <cmath>

#include "user/common/text.hpp"
#include "user/common/time.hpp"

namespace weir::web {
namespace {

// The style sheet has that many of each. More lines could not be told apart.
constexpr std::size_t colours = 12, dashes = 3, most_lines = colours * dashes;
constexpr int plot_height = 400;
constexpr int grid_rows = 4;

struct Trace {
    std::string_view label;
    std::string colour; ///< A class of the style sheet.
    Series values;
    double mean = 0, peak = 0;
};

/// Of the known values; NaN if there is none. Only that share of the last step has passed.
double series_mean(const Series& series, double last_share) {
    double sum = 0;
    double count = 0;
    for (const double& value : series) {
        const double weight = &value == &series.back() ? last_share : 1;
        sum += std::isnan(value) ? 0 : weight * value;
        count += std::isnan(value) ? 0 : weight;
    }
    return count > 0 ? sum / count : NAN;
}

std::string colour_of(const Graph& graph, const GraphLine& line, std::size_t place) {
    if (line.label == remainder_label)
        return "rest";
    const bool alarming = graph.section == GraphGroup::link
                              ? line.label == "dropped"
                              : graph.section == GraphGroup::alarms && place == 0;
    return alarming ? "bad" : fmt::format("c{} d{}", place % colours, place / colours % dashes);
}

/// Counts are drawn at their peaks: an average over a day would flatten an outbreak.
std::vector<Trace> traces_of(const Baselines& baselines, const Graph& graph, const Steps& steps,
                             std::int64_t end) {
    const double last_share =
        1 - static_cast<double>(steps.end() - end) / static_cast<double>(steps.step);
    std::vector<Trace> traces;
    for (std::size_t place = 0; const GraphLine& line : graph.lines) {
        std::string colour = colour_of(graph, line, place++);
        Series averages = baselines.fetch(graph, line, steps, Consolidation::average);
        const double mean = series_mean(averages, last_share);
        if (std::isnan(mean) ||
            (mean == 0 && graph.section == GraphGroup::link && line.label == "outbound"))
            continue;
        Series peaks = baselines.fetch(graph, line, steps, Consolidation::peak);
        const double peak = series_peak(peaks);
        traces.push_back({shown_label(graph, line), std::move(colour),
                          std::move(graph.measure == Measure::count ? peaks : averages), mean,
                          peak});
    }
    return traces;
}

/// Keeps the lines with the highest peaks, and as many whose peaks stand out most from their means.
void keep_notable(std::vector<Trace>& traces) {
    std::vector<const Trace*> ranked;
    for (const Trace& trace : traces)
        ranked.push_back(&trace);
    std::ranges::stable_sort(ranked, std::greater{}, &Trace::peak);
    std::ranges::stable_sort(
        std::span(ranked).subspan(most_lines / 2), std::greater{},
        [](const Trace* trace) { return trace->mean > 0 ? trace->peak / trace->mean : 0; });
    ranked.resize(most_lines);
    std::ranges::sort(ranked);
    std::vector<Trace> kept;
    for (const Trace* trace : ranked)
        kept.push_back(*trace);
    traces = std::move(kept);
}

/// The least round height that divides into the grid's rows and holds every trace.
double axis_top(std::span<const Trace> traces, Measure measure) {
    double highest = 0;
    for (const Trace& trace : traces)
        highest = std::max(highest, series_peak(trace.values));
    if (highest == 0 || (measure == Measure::count && highest <= grid_rows))
        return grid_rows;
    const double row = std::max(highest / grid_rows, 0.01);
    const double decade = std::pow(10, std::floor(std::log10(row)));
    for (const double factor : {1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0})
        if (factor * decade >= row && (decade != 1 || factor != 1.5))
            return factor * decade * grid_rows;
    return 10 * decade * grid_rows;
}

/// Calls `visit(first, end)` for each run of indexes below `count` that pass `test`.
void each_run(std::size_t count, const auto& test, const auto& visit) {
    for (std::size_t first = 0, end = 0; first < count; first = ++end) {
        while (end < count && test(end))
            ++end;
        if (end > first)
            visit(first, end);
    }
}

Html trace_paths(const Trace& trace, double top, Measure measure) {
    const auto height = [&](std::size_t i) {
        return std::lround(plot_height * (1 - trace.values[i] / top));
    };
    std::string line;
    std::string area;
    const auto known = [&](std::size_t i) { return !std::isnan(trace.values[i]); };
    each_run(trace.values.size(), known, [&](std::size_t first, std::size_t end) {
        std::string run = fmt::format("M{} {}", first, height(first));
        for (std::size_t i = first + 1; i < end; ++i)
            if (height(i) != height(i - 1))
                run += fmt::format("H{}V{}", i, height(i));
        run += fmt::format("H{}", end);
        line += run;
        area += fmt::format("{}V{}H{}Z", run, plot_height, first);
    });
    // For weir.js: the axis that suits this line alone, and its values. One that repeats is left
    // out.
    std::string values, previous;
    for (const double value : trace.values) {
        const std::string text = std::isnan(value) ? "-" : si_number(value);
        values.append(std::exchange(previous, text) == text ? "" : text).append(",");
    }
    values.pop_back();
    return html(
        R"(<g class="{}" data-top="{}" data-values="{}"><title>{}</title><path class="area" d="{}"/>)"
        R"(<path class="line" d="{}"/></g>)",
        trace.colour, axis_top({&trace, 1}, measure), Html{values}, trace.label, Html{area},
        Html{line});
}

Html gap_shading(const std::vector<Trace>& traces, const Steps& steps) {
    Html shading;
    const auto unknown = [&](std::size_t i) {
        return std::ranges::all_of(traces,
                                   [i](const Trace& trace) { return std::isnan(trace.values[i]); });
    };
    each_run(steps.count, unknown, [&](std::size_t first, std::size_t end) {
        shading += html(R"(<rect class="gap" x="{}" width="{}" height="{}">)"
                        "<title>No data from {} to {}</title></rect>",
                        first, end - first, plot_height, utc_text(steps.at(first)),
                        utc_text(steps.at(end)));
    });
    return shading;
}

std::string axis_number(double value) {
    std::string text = si_number(value);
    const std::size_t end = text.find_last_of("0123456789") + 1;
    if (text.find('.') != std::string::npos) {
        const std::size_t last = text.find_last_not_of('0', end - 1);
        const std::size_t cut = text[last] == '.' ? last : last + 1;
        text.erase(cut, end - cut);
    }
    return text;
}

Html value_axis(double top) {
    Html labels;
    for (int row = 0; row <= grid_rows; ++row)
        labels += html(R"(<i style="bottom:{}%"><span>{}</span></i>)", 100 * row / grid_rows,
                       axis_number(top * row / grid_rows));
    return labels;
}

bool is_tick(const ChartSpan& span, std::int64_t time) {
    if (span.tick != 0)
        return time % span.tick == 0;
    return utc_text(time, "%d") == "01" && std::stoi(utc_text(time, "%m")) % 2 == 1;
}

/// A time stands under its tick. A day's name stands under the middle of that day.
Html time_axis(const ChartSpan& span, const Steps& steps) {
    const auto count = static_cast<double>(steps.count);
    const bool of_days = span.tick == day_seconds;
    Html labels;
    for (std::size_t i = 0; i <= steps.count; ++i) {
        const std::int64_t time = steps.at(i);
        if (!is_tick(span, time) && !(of_days && i == 0))
            continue;
        const double left = 100 * static_cast<double>(i) / count;
        const std::int64_t seconds =
            of_days ? std::min(day_seconds - time % day_seconds, steps.end() - time) : 0;
        const char* format =
            time % day_seconds == 0 && span.tick == day_span.tick ? "%a %e" : span.tick_format;
        labels += html(R"(<u style="left:{:.2f}%;width:{:.2f}%"><span>{}</span></u>)", left,
                       100 * static_cast<double>(seconds) / static_cast<double>(span.seconds()),
                       of_days && 2 * seconds < day_seconds ? "" : utc_text(time, format));
    }
    return labels;
}

Html slot_links(const Slots& slots, const Steps& steps) {
    const std::int64_t length = steps.step > hour_seconds ? day_seconds : hour_seconds;
    Html links;
    for (auto slot = slots.lower_bound({length, steps.start - steps.start % length});
         slot != slots.end() && slot->first < Interval{length, steps.end()}; ++slot) {
        const std::int64_t since = std::max(slot->first.start, steps.start),
                           until = std::min(slot->first.end(), steps.end());
        links += html(R"(<a href="{}" tabindex="-1"><rect x="{}" width="{}" height="{}"/></a>)",
                      slot_file(slot->first), (since - steps.start) / steps.step,
                      (until - since) / steps.step, plot_height);
    }
    return links;
}

std::string_view measure_name(Measure measure) {
    constexpr std::array names{"bit/s", "packets/s", "in a period", "median, in ms", "percent"};
    return names.at(static_cast<std::size_t>(measure));
}

Html legend(const std::vector<Trace>& traces, Measure measure) {
    Html rows;
    for (const Trace& trace : traces)
        rows += html("<tr><th class=\"{}\">{}</th><td>{}</td><td>{}</td><td>{}</td></tr>\n",
                     trace.colour, trace.label,
                     std::isnan(trace.values.back()) ? "–" : si_number(trace.values.back()),
                     si_number(trace.mean), si_number(trace.peak));
    return html("<table class=\"legend\"><thead><tr><th>{}</th><th>latest</th><th>average</th>"
                "<th>peak</th></tr></thead><tbody>\n{}</tbody></table>",
                measure_name(measure), rows);
}

Html plot(const std::vector<Trace>& traces, const Slots& slots, const Graph& graph,
          const ChartSpan& span, const Steps& steps) {
    const double top = axis_top(traces, graph.measure);
    Html shapes = gap_shading(traces, steps);
    // From the last, so that the first line ends up on top.
    for (auto trace = traces.rbegin(); trace != traces.rend(); ++trace)
        shapes += trace_paths(*trace, top, graph.measure);
    shapes += slot_links(slots, steps);
    return html(
        R"(<div class="plot" data-start="{}" data-step="{}">{}{}<svg viewBox="0 0 {} {}" preserveAspectRatio="none" )"
        R"(role="img" aria-label="{}, last {}">{}</svg></div>)",
        steps.start, steps.step, value_axis(top), time_axis(span, steps), steps.count, plot_height,
        graph.title(), span.name, shapes);
}

} // namespace

double series_peak(const Series& series) {
    double peak = 0;
    for (const double value : series)
        peak = std::fmax(peak, value);
    return peak;
}

std::string_view shown_label(const Graph& graph, const GraphLine& line) {
    const bool renamed = line.label == remainder_label &&
                         std::ranges::count(graph.lines, "other", &GraphLine::label) == 0;
    return renamed ? std::string_view("other") : line.label;
}

Html chart(const Baselines& baselines, const Slots& slots, const Graph& graph,
           const ChartSpan& span, std::int64_t end) {
    const Steps steps = span.ending_at(end);
    std::vector<Trace> traces = traces_of(baselines, graph, steps, end);
    const std::size_t all = traces.size();
    if (all > most_lines)
        keep_notable(traces);

    Html figure = plot(traces, slots, graph, span, steps);
    figure += traces.empty() ? remark("Nothing was measured in this time.")
                             : legend(traces, graph.measure);
    if (all > traces.size())
        figure += remark(fmt::format("The {} of {} lines with the highest and the sharpest peaks.",
                                     traces.size(), all));
    return figure;
}

} // namespace weir::web
