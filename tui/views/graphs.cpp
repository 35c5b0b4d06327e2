#include "tui/views/graphs.hpp"

#include <cmath>

#include "tui/widgets/plot.hpp"

namespace weir::tui {
namespace {

constexpr Plot::Shades in_shades{Role::in_low, Role::in, Role::in_high};
constexpr Plot::Shades out_shades{Role::out_low, Role::out, Role::out_high};

/// The columns at the left of a graph that hold its rates.
constexpr int gutter_width = 6;

Rect plot_area(Rect box) {
    Rect plot = box.inset(1, 1);
    plot.cut_left(gutter_width);
    return plot;
}

/// Which steps a graph of a given width shows. It zooms out as the trail grows, and scrolls to
/// keep the cursor in sight. An hour, a day or a week of the history fills it exactly.
class TimeAxis {
public:
    TimeAxis(const Scene& scene, Rect plot)
        : snapshot_(scene.snapshot), plot_(plot), step_(snapshot_->step) {
        constexpr std::int64_t fewest_steps = 30;
        const int dots = plot.width * Plot::dots_across;
        if (const std::optional<Zoomed>& span = snapshot_->zoomed) {
            steps_ = std::max(dots, 1);
            step_ = span->length() / steps_;
            last_ = span->until - step_;
            return;
        }
        const Trail& trail = snapshot_->trail;
        const Time first = trail.empty() ? snapshot_->cursor : trail.front()->start;
        const Time newest = trail.empty() ? snapshot_->cursor : trail.back()->start;
        const auto known = std::max<std::int64_t>((newest - first) / step_, fewest_steps);
        while (known * dots_per_step_ * 3 / 2 <= dots)
            dots_per_step_ *= 2;
        steps_ = dots / dots_per_step_ + 1;
        last_ = std::min(newest, snapshot_->cursor + steps_ / 2 * step_);
    }

    [[nodiscard]] int dots_per_step() const { return dots_per_step_; }

    [[nodiscard]] Series series(Measure measure, const Pick& pick) const {
        return series_of(*snapshot_, last_, steps_, measure, pick);
    }

    /// Sets times into the border below the plot, and makes a click on the plot pause there.
    void draw(const ViewContext& context) const {
        const Rect border = plot_.row(plot_.height);
        if (context.scene.settings.paused)
            mark_window(context.canvas, border, context.scene.settings.window);
        draw_labels(context.canvas, border);
        context.canvas.on_click(plot_, [axis = *this, pause_at = context.pause_at](int column) {
            pause_at(axis.time_at(column));
        });
    }

private:
    [[nodiscard]] Time time_at(int column) const {
        const int dots_back = (plot_.right() - 1 - column) * Plot::dots_across;
        return last_ - dots_back / dots_per_step_ * step_;
    }

    /// The column where the step that ends at `time` ends.
    [[nodiscard]] int column_of(Time time) const {
        const auto steps_back = (last_ + step_ - time) / step_;
        return plot_.right() - 1 -
               static_cast<int>(steps_back * dots_per_step_ / Plot::dots_across);
    }

    void mark_window(Canvas& canvas, Rect border, Duration window) const {
        const Time end = snapshot_->cursor + snapshot_->step;
        const Time start = end - (snapshot_->stored ? snapshot_->step : window);
        const int right = std::clamp(column_of(end), border.x, border.right() - 1);
        const int left = std::max(std::min(column_of(start) + 1, right), border.x);
        canvas.fill({left, border.y, right - left + 1, 1}, {U'━', Role::warning});
        canvas.put(right, border.y, {U'▲', Role::warning});
    }

    [[nodiscard]] Duration label_interval() const {
        const int columns_apart = snapshot_->zoomed ? 9 : 18;
        const Duration least = step_ * columns_apart * Plot::dots_across / dots_per_step_;
        for (const int seconds : {5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400})
            if (std::chrono::seconds(seconds) >= least)
                return std::chrono::seconds(seconds);
        return std::chrono::ceil<std::chrono::days>(least);
    }

    void draw_labels(Canvas& canvas, Rect border) const {
        const Duration interval = label_interval();
        const bool by_day = interval >= std::chrono::days(1);
        const char* format = interval >= std::chrono::minutes(1) ? " %H:%M " : " %H:%M:%S ";
        // Hours count from the local midnight, and a day's name stands under its noon.
        const Time end = snapshot_->zoomed ? snapshot_->zoomed->until : align_down(last_, interval);
        for (Time time = end - std::chrono::hours(by_day ? 12 : 0); column_of(time) > border.x;
             time -= interval) {
            const Text label{{local_text(time, by_day ? " %a %e " : format), Role::faint}};
            const Rect place{column_of(time) - width_of(label) / 2, border.y, width_of(label), 1};
            if (place.x >= border.x && place.right() <= border.right() &&
                canvas.holds_only(place, U'─'))
                canvas.print(place, label);
        }
    }

    SnapshotPtr snapshot_;
    Rect plot_;
    int dots_per_step_ = 1;
    int steps_ = 0;
    Duration step_;
    Time last_;
};

/// A round rate that is no less than `peak`.
double scale_for(double peak) {
    const double decade = std::pow(10, std::floor(std::log10(std::max(peak, 1.0))));
    for (const double factor : {1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 6.0, 8.0})
        if (factor * decade >= peak)
            return factor * decade;
    return 10 * decade;
}

/// Writes rates in the gutter beside a plot.
void draw_scale(Canvas& canvas, Rect plot, double top, Plot::Grow grow = Plot::Grow::up) {
    const Rect gutter{plot.x - gutter_width, plot.y, gutter_width - 1, plot.height};
    const int labels = gutter.height >= 16 ? 4 : 1 + int{gutter.height >= 6};
    for (int label = 0; label < labels && !gutter.empty(); ++label) {
        const int from_edge = gutter.height * label / labels;
        const int row = grow == Plot::Grow::up ? from_edge : gutter.height - 1 - from_edge;
        const double rate = top * (labels - label) / labels;
        canvas.print(gutter.row(row), {{si_number(rate), Role::faint}}, Align::right);
    }
}

void draw_filled(Canvas& canvas, Rect area, const TimeAxis& axis, const Series& series,
                 double per_row, Plot::Grow grow) {
    const double top = per_row * area.height;
    Plot plot(canvas, area, axis.dots_per_step(), top, grow);
    plot.fill(series, grow == Plot::Grow::up ? in_shades : out_shades);
    draw_scale(canvas, area, top, grow);
}

/// Both directions have one scale, so the busier gets more of the rows.
int outgoing_rows(int rows, double peak_in, double peak_out) {
    const int least = (rows + 2) / 4;
    const auto fair = static_cast<int>(rows * share_of(peak_out, peak_in + peak_out));
    return std::clamp(fair, least, std::max(rows - std::max(least, 1), least));
}

/// A graph has room for only so many: the busiest, with `front` last.
std::vector<const SetLine*> lines_to_plot(const ShownSet& set,
                                          const std::optional<LineName>& front) {
    constexpr std::size_t most = 16;
    std::vector<const SetLine*> lines;
    for (const SetLine& line : set.lines)
        lines.push_back(&line);
    std::ranges::stable_sort(lines, {}, [&](const SetLine* line) {
        return std::pair(line->name == front, amount(line->traffic, set.measure));
    });
    lines.erase(lines.begin(), lines.end() - static_cast<int>(std::min(lines.size(), most)));
    return lines;
}

Text legend_of(const std::vector<const SetLine*>& lines, int room) {
    Text legend;
    for (std::size_t left = lines.size(); left > 0; --left) {
        const SetLine& line = *lines[left - 1];
        const Text entry{{legend.empty() ? "● " : "  ● ", line.role}, {line.label}};
        if ((room -= width_of(entry)) < 0)
            break;
        legend += entry;
    }
    return legend;
}

} // namespace

void draw_traffic_graph(const ViewContext& context, Rect area) {
    const Rect whole = plot_area(area);
    if (whole.empty())
        return;
    const Measure measure = context.scene.settings.measure;
    const TimeAxis axis(context.scene, whole);
    const Series in = axis.series(
        measure, [](const Tick& tick) { return tick.totals.all - tick.totals.outbound; });
    const Series out = axis.series(measure, [](const Tick& tick) { return tick.totals.outbound; });
    const Series all = axis.series(measure, [](const Tick& tick) { return tick.totals.all; });

    const bool split = context.scene.has_directions();
    Text title{{"Traffic", Role::strong}};
    if (split)
        title += {{"  ● ", Role::in}, {"in"}, {"  ● ", Role::out}, {"out"}};
    draw_box(context.canvas, area,
             {title, {{"peak ", Role::faint}, {rate_text(peak_of(all), measure)}}});

    Rect upper = whole;
    const Rect lower =
        upper.cut_bottom(split ? outgoing_rows(whole.height, peak_of(in), peak_of(out)) : 0);
    const double per_row =
        scale_for(std::max(peak_of(in) / upper.height, peak_of(out) / std::max(lower.height, 1)));
    draw_filled(context.canvas, upper, axis, in, per_row, Plot::Grow::up);
    draw_filled(context.canvas, lower, axis, out, per_row, Plot::Grow::down);
    axis.draw(context);
}

void draw_set_graph(const ViewContext& context, Rect area, const ShownSet& set,
                    const std::optional<LineName>& front) {
    const Rect whole = plot_area(area);
    if (whole.empty())
        return;
    const TimeAxis axis(context.scene, whole);
    const auto lines = lines_to_plot(set, front);
    std::vector<Series> series;
    double peak = 0;
    for (const SetLine* line : lines) {
        series.push_back(
            axis.series(set.measure, [&](const Tick& tick) { return tick.line(line->name); }));
        peak = std::max(peak, peak_of(series.back()));
    }

    const Text title{{set.name, Role::strong}, {" " + rate_unit(set.measure), Role::faint}};
    draw_box(context.canvas, area, {title, legend_of(lines, area.width - width_of(title) - 7)});
    Plot plot(context.canvas, whole, axis.dots_per_step(), scale_for(peak));
    for (std::size_t index = 0; index < lines.size(); ++index)
        if (peak_of(series[index]) > 0 || lines[index]->name == front)
            plot.line(series[index], lines[index]->role);
    draw_scale(context.canvas, whole, scale_for(peak));
    axis.draw(context);
}

} // namespace weir::tui
