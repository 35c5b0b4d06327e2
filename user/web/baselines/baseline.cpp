#include "user/web/baselines/baseline.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <filesystem>

#include <fmt/format.h>
#include <rrd.h>
#include <unistd.h>

#include "user/common/disk.hpp"
#include "user/common/file.hpp"
#include "user/history/salvage.hpp"

namespace weir::web {
namespace {

constexpr std::size_t most_pending_updates = 200'000;

// In seconds: what the graphs may leave out, and what a wrong clock may make them forget early.
constexpr std::int64_t harmless_overlap = 60;
constexpr std::int64_t harmless_gap = 3600;

// The step is a second, so that any period fits it. Gaps are written as unknown, so the heartbeat
// only has to outlast a period. A step counts as measured if a hundredth of it was.
constexpr std::array rrd_layout{
    "DS:count:GAUGE:31622400:0:U", "DS:bytes:GAUGE:31622400:0:U", "RRA:AVERAGE:0.99:1:330",
    "RRA:AVERAGE:0.99:30:300",     "RRA:AVERAGE:0.99:300:600",    "RRA:AVERAGE:0.99:1800:700",
    "RRA:AVERAGE:0.99:7200:775",   "RRA:AVERAGE:0.99:86400:800",  "RRA:MAX:0.99:30:300",
    "RRA:MAX:0.99:300:600",        "RRA:MAX:0.99:1800:700",       "RRA:MAX:0.99:7200:775",
    "RRA:MAX:0.99:86400:800"};
constexpr std::uint64_t rrd_bytes = 112 << 10; // The size that this layout gives a file.

std::string take_rrd_error() {
    std::string reason = rrd_get_error();
    rrd_clear_error();
    return reason;
}

std::int64_t nearest_second(Time time) {
    return std::chrono::round<std::chrono::seconds>(time).time_since_epoch().count();
}

/// When the file was last updated; 0 if it is missing, or was damaged and is now set aside.
std::int64_t last_update(const std::string& path) {
    if (access(path.c_str(), R_OK | W_OK) != 0) {
        if (errno == ENOENT)
            return 0;
        throw SystemError("cannot update " + path);
    }
    if (const std::int64_t last = rrd_last_r(path.c_str()); last > 0)
        return last;
    const std::string reason = take_rrd_error();
    log_line(fmt::format("{}; it is set aside as {}", reason, history::set_aside(path)));
    return 0;
}

/// A file that is there already gives the new one what it knows of the time before `start`.
void create_rrd(const std::string& path, std::int64_t start) {
    require_room(path, DiskUse::report, rrd_bytes);
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    auto layout = rrd_layout;
    std::array<const char*, 2> sources{path.c_str(), nullptr};
    if (rrd_create_r2(path.c_str(), 1, start, 0,
                      std::filesystem::exists(path) ? sources.data() : nullptr, nullptr,
                      layout.size(), layout.data()) != 0)
        throw Error(fmt::format("cannot create {}: {}", path, take_rrd_error()));
    apply_umask(path); // librrd makes its files readable by all.
}

std::string name_of(const Graph& graph, const GraphLine& line) {
    constexpr std::size_t room =
        NAME_MAX - std::string_view(".rrdXXXXXX").size(); // librrd's draft.
    return fmt::format("{}/{}.rrd", fitted_name(graph.file_name(), NAME_MAX),
                       fitted_name(safe_name(line.label), room));
}

/// The two data sources of a period, as an update gives them.
std::string rrd_values(const Graph& graph, const GraphLine& line, std::int64_t seconds) {
    if (!is_rate(graph.measure))
        return line.level ? fmt::format("{}:0", *line.level) : "U:U";
    const auto rate = [seconds](std::uint64_t amount) {
        return static_cast<double>(amount) / static_cast<double>(seconds);
    };
    return fmt::format("{}:{}", rate(line.traffic.packets), rate(line.traffic.bytes));
}

const char* function_for(Consolidation consolidation, std::int64_t step) {
    return consolidation == Consolidation::peak && step > 1 ? "MAX" : "AVERAGE";
}

/// The rows of rrd_fetch_r; each ends at start + (index + 1) * step.
class FetchedRows {
public:
    FetchedRows(const std::string& path, const char* function, const Steps& steps)
        : start_(std::max<std::int64_t>(steps.start, 0)), end_(steps.end()), step_(steps.step) {
        if (rrd_fetch_r(path.c_str(), function, &start_, &end_, &step_, &columns_, &names_,
                        &values_) == 0)
            return;
        rrd_clear_error(); // A file that was removed, or will be set aside, is one long gap.
        columns_ = 0;
        names_ = nullptr;
        values_ = nullptr;
    }
    FetchedRows(const FetchedRows&) = delete;
    FetchedRows& operator=(const FetchedRows&) = delete;

    ~FetchedRows() {
        std::for_each_n(names_, columns_, rrd_freemem);
        rrd_freemem(names_);
        rrd_freemem(values_);
    }

    [[nodiscard]] double at(std::int64_t time, std::size_t column) const {
        if (column >= columns_ || time < start_ || time >= end_)
            return NAN;
        return values_[(time - start_) / step_ * columns_ + column];
    }

private:
    std::time_t start_, end_;
    unsigned long step_;
    unsigned long columns_ = 0;
    char** names_ = nullptr;
    rrd_value_t* values_ = nullptr;
};

/// An RRD file has no row for the step that is under way, so that is made from the finer rows.
double unfinished_step(const std::string& path, std::size_t column, std::int64_t step,
                       std::int64_t last, bool is_rate, Consolidation consolidation) {
    constexpr std::array<std::int64_t, 6> steps{1, 30, 300, 1800, 7200, 86400};
    const auto mean_of = [](const std::vector<std::pair<double, std::int64_t>>& parts) {
        double sum = 0, seconds = 0;
        for (const auto& [value, length] : parts) {
            sum += value * static_cast<double>(length);
            seconds += static_cast<double>(length);
        }
        return parts.empty() ? NAN : sum / seconds;
    };
    const auto rows = [&](std::int64_t finer, std::int64_t since) {
        const Steps whole{since, finer, static_cast<std::size_t>((last - since) / finer)};
        std::vector<std::pair<double, std::int64_t>> known;
        if (whole.count == 0)
            return known;
        const FetchedRows fetched(path, function_for(consolidation, finer), whole);
        for (std::int64_t time = whole.start; time < whole.end(); time += finer)
            if (const double value = fetched.at(time, column); !std::isnan(value))
                known.emplace_back(value, finer);
        return known;
    };

    auto parts = rows(1, last - last % steps[1]);
    // A last period of a moment must not pass for a rate.
    if (is_rate && !parts.empty())
        parts = {{mean_of(rows(1, last - steps[1])), std::ssize(parts)}};
    for (std::size_t level = 2; level < steps.size() && steps[level] <= step; ++level)
        std::ranges::copy(rows(steps[level - 1], last - last % steps[level]),
                          std::back_inserter(parts));
    return consolidation == Consolidation::peak && !parts.empty() ? std::ranges::max(parts).first
                                                                  : mean_of(parts);
}

} // namespace

WholeSeconds whole_seconds_of(const Report& report) {
    const std::int64_t start = std::max<std::int64_t>(nearest_second(report.start), 1);
    const Time end = report.start + report.length;
    // A sensor's first period may be the last fraction of a second. The next second is then the
    // next period's, which could not be added if this one took it.
    const Time boundary{std::chrono::seconds(start)};
    if (start > 1 && report.start < boundary &&
        std::chrono::abs(end - boundary) < std::chrono::milliseconds(50))
        return {start - 1, start};
    return {start, std::max(nearest_second(end), start + 1)};
}

void Baselines::add(const Report& report, const std::vector<Graph>& graphs, std::int64_t present) {
    const auto [start, end] = whole_seconds_of(report);
    for (const Graph& graph : graphs) {
        for (const GraphLine& line : graph.lines) {
            const std::string name = name_of(graph, line);
            File& file = file_at(name, start);
            follow_jump(name, file, start, present);
            if (end <= file.end)
                continue;
            if (start > file.end)
                file.updates.push_back(fmt::format("{}:U:U", start));
            file.updates.push_back(fmt::format("{}:{}", end, rrd_values(graph, line, end - start)));
            file.end = end;
            ++pending_;
        }
    }
    if (pending_ > most_pending_updates)
        flush();
}

void Baselines::follow_jump(const std::string& name, File& file, std::int64_t start,
                            std::int64_t present) {
    const auto is_ahead = [&] { return file.end > present + harmless_overlap; };
    const std::int64_t gap = start - file.end;
    if (gap <= 0 && !is_ahead())
        return;
    // A sparse capture has gaps without number, and only a wider one threatens more.
    const std::optional<std::int64_t> nearer = copies_.nearer(name, file.end, start);
    if (!nearer && !is_ahead() && gap <= std::max(harmless_gap, file.widest_gap))
        return;
    flush(name, file);
    copies_.keep(name, file.end, start);
    file.widest_gap = std::max(file.widest_gap, gap);
    if (nearer)
        copies_.restore(name, file.end = *nearer);
    if (is_ahead())
        create_rrd(path_of(name), file.end = start);
}

void Baselines::flush() {
    for (auto& [name, file] : files_)
        flush(name, file);
    pending_ = 0;
}

void Baselines::flush(const std::string& name, File& file) {
    std::vector<const char*> updates;
    for (const std::string& update : file.updates)
        updates.push_back(update.c_str());
    const std::string path = path_of(name);
    if (!updates.empty() &&
        rrd_update_r(path.c_str(), nullptr, static_cast<int>(updates.size()), updates.data()) != 0)
        throw Error(fmt::format("cannot update {}: {}", path, take_rrd_error()));
    file.updates.clear();
}

Series Baselines::fetch(const Graph& graph, const GraphLine& line, const Steps& steps,
                        Consolidation consolidation) const {
    const std::string path = path_of(name_of(graph, line));
    const FetchedRows rows(path, function_for(consolidation, steps.step), steps);
    const std::int64_t last = rrd_last_r(path.c_str());
    rrd_clear_error();
    const std::size_t column = graph.measure == Measure::bits ? 1 : 0;
    Series series;
    for (std::int64_t time = steps.start; time < steps.end(); time += steps.step) {
        const double value = time < last && last < time + steps.step
                                 ? unfinished_step(path, column, steps.step, last,
                                                   is_rate(graph.measure), consolidation)
                                 : rows.at(time, column);
        series.push_back(graph.measure == Measure::bits ? 8 * value : value);
    }
    return series;
}

Baselines::File& Baselines::file_at(const std::string& name, std::int64_t start) {
    File& file = files_[name];
    if (file.end == 0)
        file.end = last_update(path_of(name));
    if (file.end == 0) {
        create_rrd(path_of(name), start);
        file.end = start;
    }
    return file;
}

} // namespace weir::web
