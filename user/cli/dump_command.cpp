#include <algorithm>
#include <csignal>
#include <future>

#include "user/analysis/periods.hpp"
#include "user/analysis/window.hpp"
#include "user/cli/options.hpp"
#include "user/cli/printer.hpp"
#include "user/common/error.hpp"
#include "user/common/file.hpp"
#include "user/common/progress.hpp"
#include "user/common/signals.hpp"
#include "user/common/worker.hpp"
#include "user/incidents/incidents.hpp"
#include "user/ipc/sensor_source.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::cli {
namespace {

using namespace std::chrono_literals;

SteadyTime steady_now() {
    return std::chrono::steady_clock::now();
}

/// Five seconds, or the whole periods that cover them. With -c, the packets decide.
Duration listening_time(const Options& options) {
    constexpr Duration by_default = 5s;
    constexpr Duration endless = std::chrono::years(100);
    if (options.duration)
        return *options.duration;
    if (options.source.packet_limit)
        return endless;
    const Duration period = options.period.value_or(by_default);
    return (by_default + period - 1ns) / period * period;
}

/// Writes on a thread of its own, so that a reader who pauses does not hold up the samples.
class BackgroundOutput {
public:
    /// Throws what an earlier job threw.
    void post(std::function<void()> job) {
        while (!results_.empty() && results_.front().wait_for(0s) == std::future_status::ready)
            take_result();
        Job task(std::move(job));
        results_.push_back(task.get_future());
        worker_.offer(std::move(task), most_unwritten + 1); // The final report always fits.
    }

    [[nodiscard]] bool is_full() const { return worker_.backlog() >= most_unwritten; }

    void finish() {
        while (!results_.empty())
            take_result();
    }

private:
    using Job = std::packaged_task<void()>;
    static constexpr std::size_t most_unwritten = 16;

    void take_result() {
        results_.front().get();
        results_.pop_front();
    }

    std::deque<std::future<void>> results_;
    Worker<Job> worker_{[](Job& job) { job(); }};
};

class Dump {
public:
    explicit Dump(const Options& options) : options_(options), printer_(options.output) {
        if (const auto socket = sensor_for(options))
            source_ = ipc::connect_to_sensor(*socket, Duration{});
        else
            open_own_source();
    }

    void run() {
        // Signals are caught only from here on, so Ctrl-C still ends a start that hangs.
        signals_.emplace(std::initializer_list<int>{SIGINT, SIGTERM});
        if (source_->kind() == SourceKind::file)
            read_file();
        else
            listen();
    }

private:
    void open_own_source() {
        const auto config = std::make_shared<const Config>(configuration_for(options_));
        printer_.warn(config->warnings);
        worm_directory_ = config->worms.directory;
        // Refuse a list that is off now, rather than after listening.
        if (const std::string list = output::list_asked_for(options_.output);
            !lists::request_for(*config).rows.contains(list))
            output::refuse_list(list);
        // Events only repeat the list of incidents, so they are made only if they were asked for.
        Options reading = options_;
        reading.source.reads_ahead = true;
        source_ = incidents::with_incidents(own_source_for(reading, config),
                                            options_.output.list == "events");
    }

    [[nodiscard]] Report report_of(const analysis::Window& window) const {
        return lists::report_of(window, {options_.top, options_.host});
    }

    [[nodiscard]] Wait wait_until(std::optional<SteadyTime> deadline) const {
        return {.deadline = deadline, .interrupt_fd = signals_->fd()};
    }

    bool interrupted() { return interrupted_ = interrupted_ || !signals_->take().empty(); }

    void publish(const Report& report) {
        printer_(report);
        if (!worm_directory_.empty())
            replace_file(worm_directory_ + "/tcpworm.txt", output::format_tcpworm(report));
    }

    void read_file() {
        ProgressLine progress;
        analysis::Periods periods(
            options_.period,
            [&](const analysis::Window& window) {
                ProgressLine::clear();
                publish(report_of(window));
            },
            source_->progress().has_value());
        Wait wait = wait_until(options_.duration ? std::optional(steady_now() + *options_.duration)
                                                 : std::nullopt);
        wait.pump = [&] { show_progress(progress); };

        for (bool last = false; !last && !source_->finished();) {
            last = interrupted() || (wait.deadline && steady_now() >= *wait.deadline);
            if (last)
                wait.deadline = steady_now();
            wait.is_last = last;
            if (std::optional<Sample> sample = source_->next(wait))
                periods.add(std::make_shared<const Sample>(std::move(*sample)));
            show_progress(progress);
        }
        periods.finish();
        if (interrupted_ && !source_->finished())
            log_line("interrupted: the report covers only what had been read");
    }

    void show_progress(ProgressLine& line) const {
        if (line.due())
            line.show(source_->progress());
    }

    /// Periods count from when listening begins, not by the clock, so the first is whole too.
    void listen() {
        BackgroundOutput output;
        output.post([lines = source_->greeting()] { std::ranges::for_each(lines, log_line); });
        began_ = steady_now();
        const Duration total = listening_time(options_);
        analysis::Window window;
        Duration end{};
        for (bool last = false; !last;) {
            end = std::min(end + options_.period.value_or(total), total);
            gather(window, end);
            last = end == total || done();
            // The kernel holds what came while the latest sample was being added up.
            if (last && source_->kind() == SourceKind::interface)
                take_sample(window, steady_now(), true);
            if (window.empty() || (output.is_full() && !last))
                continue; // The next report covers this period too.
            output.post([this, report = report_of(window)] { publish(report); });
            window.clear();
        }
        output.finish();
        if (!printer_.has_printed())
            throw Error("the sensor sent no sample in that time; --last 10s reports what it has");
    }

    /// Adds samples until listening has lasted for `end`.
    void gather(analysis::Window& window, Duration end) {
        // A sensor's samples come a little late, so add up their lengths and allow extra time.
        const bool follows = source_->kind() == SourceKind::sensor;
        const SteadyTime deadline = began_ + end + (follows ? 2s : 0s);
        do
            take_sample(window, deadline);
        while (!done() && steady_now() < deadline &&
               !(follows && covered_ + 500ms >= end && !window.empty()));
    }

    void take_sample(analysis::Window& window, SteadyTime deadline, bool is_last = false) {
        Wait wait = wait_until(deadline);
        wait.is_last = is_last;
        if (const auto sample = source_->next(wait)) {
            window.add(*sample);
            covered_ += sample->length;
            packets_ += sample->totals.all.packets;
        }
    }

    bool done() {
        const auto& limit = options_.source.packet_limit;
        return interrupted() || source_->finished() || (limit && packets_ >= *limit);
    }

    const Options& options_;
    ReportPrinter printer_;
    std::string worm_directory_;
    std::unique_ptr<Source> source_;
    std::optional<Signals> signals_;
    bool interrupted_ = false;

    SteadyTime began_;
    Duration covered_{};
    std::uint64_t packets_ = 0;
};

/// With --last: one report of the samples that a running sensor has kept.
void dump_last(const Options& options) {
    constexpr auto patience = std::chrono::seconds(10);
    const std::string path = options.socket.value_or(default_socket_path);
    const std::unique_ptr<ipc::SensorSource> sensor =
        ipc::connect_to_sensor(path, options.last.value());

    // A sensor that has only just started has no past, so this waits for its first sample.
    analysis::Window window;
    do {
        const std::optional<Sample> sample =
            sensor->next({.deadline = std::chrono::steady_clock::now() + patience});
        if (!sample || !sensor->connected())
            throw Error("the sensor at " + path + " stopped answering; try again");
        window.add(*sample);
    } while (sensor->replaying());

    ReportPrinter print_report(options.output);
    print_report(lists::report_of(window, {options.top, options.host}));
}

} // namespace

int dump_command(const Options& options) {
    if (options.last)
        dump_last(options);
    else if (options.out_directory)
        dump_history(options);
    else
        Dump(options).run();
    return 0;
}

} // namespace weir::cli
