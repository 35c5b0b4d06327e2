#include "user/sensor/sensor.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <utility>

#include <malloc.h>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/file.hpp"
#include "user/lists/catalogue.hpp"
#include "user/sensor/systemd.hpp"

namespace weir::sensor {
namespace {

/// glibc keeps freed memory. Without this, the sensor would stay as large as its worst flood made
/// it.
void return_spare_memory(SteadyTime& due) {
    if (const SteadyTime now = std::chrono::steady_clock::now(); now >= due) {
        malloc_trim(0);
        due = now + std::chrono::seconds(5);
    }
}

ConfigPtr with_recording(Config config, const Recording& previous) {
    config.recording = plan_recording(config, previous);
    return std::make_shared<const Config>(std::move(config));
}

/// The journal of programs is in the sensor's folder. With -m alone it is beside that file, under a
/// name of its own, as other sensors may write theirs in the same place.
ProgramPlan program_plan_for(const SensorPlan& sensor) {
    const OutputPlan& outputs = sensor.outputs;
    const std::filesystem::path monlite = outputs.monlite_files.front();
    ProgramPlan plan{.mode = sensor.mode, .resumes_incidents = outputs.directory.has_value()};
    if (outputs.directory)
        plan.journal = std::filesystem::path(*outputs.directory) / "programs";
    else if (!is_stream(monlite))
        plan.journal = monlite.parent_path() / ("." + monlite.filename().string() + ".programs");
    return plan;
}

std::string on_one_line(const std::string& text) {
    std::istringstream lines(text);
    std::string joined;
    for (std::string line; std::getline(lines, line);)
        joined += (joined.empty() ? "" : "; ") + line;
    return joined;
}

} // namespace

Sensor::Sensor(SensorPlan plan)
    : plan_(std::move(plan)), signals_{SIGHUP, SIGINT, SIGTERM, SIGQUIT}, events_(plan_.mode),
      outputs_(plan_.outputs, plan_.mode, events_), config_(with_recording(plan_.config, {})),
      source_(plan_.open_source(config_)), reload_(signals_.waker()),
      alarms_(program_plan_for(plan_), plan_.capture_directory, outputs_.earlier_incidents(),
              events_),
      periods_(
          plan_.period, [this](const analysis::Window& window) { publish(window); },
          source_->progress().has_value()) {
    source_->resume({alarms_.incidents().left_open(),
                     config_->learns_names() ? outputs_.earlier_devices() : Devices()});
    if (plan_.duration)
        deadline_ = std::chrono::steady_clock::now() + *plan_.duration;
}

bool Sensor::run() {
    greet();
    alarms_.captures().configure(*config_, source_->recorder());
    tell_systemd("READY=1");
    SteadyTime trim_due;
    for (bool is_last = false; !is_last;) {
        obey_signals();
        const Wait wait = next_wait();
        std::optional<Sample> sample = source_->next(wait);
        if (sample)
            packets_ += sample->totals.all.packets;
        is_last = source_->finished() || stopping_ ||
                  (wait.deadline && std::chrono::steady_clock::now() >= *wait.deadline) ||
                  (plan_.packet_limit && packets_ >= *plan_.packet_limit);
        if (sample)
            take(std::move(*sample), is_last);
        else if (is_last)
            finish_alarms();
        return_spare_memory(trim_due);
        tell_systemd(is_last ? "STOPPING=1" : "WATCHDOG=1");
    }
    periods_.finish();
    return outputs_.finish();
}

void Sensor::greet() {
    for (const std::string& line : source_->greeting())
        events_.print(line);
    if (const std::uint64_t bytes = source_->kernel_memory(); bytes > 0)
        events_.print(fmt::format("using {} MiB of kernel memory", (bytes >> 20) + 1));
    for (const std::string& path : plan_.outputs.monlite_files)
        events_.print(fmt::format("writing {} every {:g} s", path, to_seconds(plan_.period)));
    if (std::ranges::any_of(config_->triggers, [](const Trigger& trigger) {
            return trigger.captures && trigger.directory.empty();
        }))
        events_.print("captures go to " + plan_.capture_directory);
    if (config_->block != BLOCKING_OFF)
        events_.print(
            config_->block == BLOCKING_ON
                ? "floods at home will be blocked"
                : "floods at home will be counted as blocked, but not dropped: this is a dry run");
    for (const Receiver& receiver : config_->receivers)
        events_.print("notices go to " + receiver.name);
}

Wait Sensor::next_wait() {
    const SteadyTime now = std::chrono::steady_clock::now();
    Wait wait{stopping_ ? now : deadline_, signals_.fd()};
    wait.is_last = wait.deadline && *wait.deadline < now + std::chrono::seconds(1);
    if (plan_.mode == RunMode::replay)
        wait.pump = [this] { keep_up_with_file(); };
    return wait;
}

void Sensor::keep_up_with_file() {
    if (config_->recording.enabled())
        alarms_.captures().follow();
    if (progress_.due())
        progress_.show(source_->progress());
}

void Sensor::obey_signals() {
    for (const int signal : signals_.take())
        (signal == SIGHUP ? reload_wanted_ : stopping_) = true;
    try {
        if (reload_.is_ready())
            reload_.finish();
        if (!reload_.is_busy() && std::exchange(reload_wanted_, false))
            begin_reload();
    } catch (const std::exception& error) {
        events_.raise("reload", "reload failed, so the old configuration stays: " +
                                    on_one_line(reason_of(error)));
        tell_systemd("READY=1");
        if (reload_wanted_)
            signals_.waker()();
    }
}

void Sensor::begin_reload() {
    tell_systemd("RELOADING=1");
    reload_.start([this, source = source_, read = plan_.reread_config, old = config_] {
        const ConfigPtr config = with_recording(read(), old->recording);
        return [this, config, commit = source->prepare(config)] {
            commit();
            config_ = config;
            alarms_.blocker().enforce(*source_, *config_);
            alarms_.captures().configure(*config_, source_->recorder());
            events_.raise({.time = events_.now(),
                           .kind = KnownKind("reload"),
                           .text = "configuration reloaded",
                           .is_expected = true});
            tell_systemd("READY=1");
        };
    });
}

void Sensor::take(Sample sample, bool is_last) {
    for (const Event& event : sample.events)
        events_.print(event.text);
    for (const std::string& warning : sample.warnings)
        if (std::ranges::count(printed_warnings_, warning) == 0 &&
            std::ranges::count(sample.events, warning, &Event::text) == 0)
            events_.print("warning: " + warning);
    printed_warnings_ = sample.warnings;
    if (!std::exchange(started_, true))
        sample.events.insert(sample.events.begin(),
                             {sample.start, KnownKind("start"), "weir started"});

    // Both the triggers and the socket keep samples; a flood's is thinned once for the two.
    const auto whole = std::make_shared<Sample>(std::move(sample));
    const std::shared_ptr<Sample> thin = analysis::thinned_if_flooded(*whole);
    const std::shared_ptr<Sample>& kept = thin ? thin : whole;
    alarms_.judge(whole, kept, is_last);
    if (is_last)
        finish_alarms();
    else
        alarms_.blocker().enforce(*source_, *config_);
    kept->incidents = whole->incidents = alarms_.incidents().current();
    outputs_.write_rules(whole->incidents, *config_);

    outputs_.raise_faults();
    std::ranges::move(events_.take(), std::back_inserter(whole->events));
    kept->events = whole->events;
    outputs_.add(*whole, kept,
                 {.kernel_memory = source_->kernel_memory(),
                  .omitted_incidents = alarms_.incidents().omitted()});
    periods_.add(whole);
}

void Sensor::publish(const analysis::Window& window) {
    const ReportRequest request = lists::request_for(*window.counters.config(), plan_.report);
    history::DigestedReport period =
        plan_.outputs.directory ? history::digest_of(window, request)
                                : history::DigestedReport{lists::make_report(window, request)};
    // Faults normally travel with the next sample. A file's last periods have none after them, so
    // the report takes the faults itself.
    if (plan_.mode == RunMode::replay) {
        outputs_.raise_faults();
        std::ranges::move(events_.take(), std::back_inserter(period.report.events));
    }
    outputs_.add(std::move(period), window, *config_);
}

// At the end of a file nobody waits for the sensor, so its programs need not hurry.
void Sensor::finish_alarms() {
    alarms_.blocker().finish(*source_);
    alarms_.finish(!source_->finished());
}

} // namespace weir::sensor
