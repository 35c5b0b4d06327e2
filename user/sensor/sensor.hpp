// The loop of `weir run`. It does nothing that can block: the disk, the ring, viewers, programs,
// notices, a reload and even the log have threads of their own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "user/analysis/periods.hpp"
#include "user/common/background_task.hpp"
#include "user/common/progress.hpp"
#include "user/common/signals.hpp"
#include "user/model/source.hpp"
#include "user/sensor/alarms.hpp"
#include "user/sensor/outputs.hpp"

namespace weir::sensor {

struct SensorPlan {
    RunMode mode = RunMode::live;
    Config config;
    std::function<Config()> reread_config; ///< For another thread, which may outlive the sensor.
    std::function<std::unique_ptr<Source>(ConfigPtr)> open_source;

    Duration period = std::chrono::seconds(30);
    std::optional<Duration> duration;
    std::optional<std::uint64_t> packet_limit;
    ReportOptions report;
    OutputPlan outputs;
    std::string capture_directory;
};

class Sensor {
public:
    /// Begins counting. It must be made before any thread is started. Throws Error.
    explicit Sensor(SensorPlan plan);

    /// Runs until a signal, or the end of the file or of the duration. Returns whether the last
    /// report could be written.
    bool run();

private:
    void greet();
    [[nodiscard]] Wait next_wait();
    void keep_up_with_file();
    void obey_signals();
    void begin_reload();
    void take(Sample sample, bool is_last);
    void publish(const analysis::Window& window);
    void finish_alarms();

    SensorPlan plan_;
    Signals signals_;
    EventQueue events_;
    Outputs outputs_;
    ConfigPtr config_;
    std::shared_ptr<Source> source_;
    BackgroundTask reload_;
    Alarms alarms_;
    analysis::Periods periods_;
    ProgressLine progress_;

    std::optional<SteadyTime> deadline_;
    bool started_ = false, stopping_ = false, reload_wanted_ = false;
    std::uint64_t packets_ = 0;
    std::vector<std::string> printed_warnings_;
};

} // namespace weir::sensor
