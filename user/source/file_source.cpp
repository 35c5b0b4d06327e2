#include <algorithm>
#include <filesystem>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "user/common/machine.hpp"
#include "user/source/file/capture_set.hpp"
#include "user/source/file/engine.hpp"
#include "user/source/file/read_ahead.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

/// Cuts a capture into samples at each second of its packets' time, and at each step in that time.
class FileSource final : public Source {
public:
    FileSource(const Options& options, ConfigPtr config)
        : packets_(options.files),
          engine_(options.engine == Engine::kernel ? make_kernel_engine(options, std::move(config))
                                                   : make_user_engine(options, std::move(config))),
          packet_limit_(options.packet_limit.value_or(std::numeric_limits<std::uint64_t>::max())) {}

    [[nodiscard]] SourceKind kind() const override { return SourceKind::file; }
    [[nodiscard]] bool finished() const override { return finished_ && !before_reload_; }
    [[nodiscard]] std::optional<double> progress() const override { return packets_.progress(); }
    [[nodiscard]] std::uint64_t kernel_memory() const override { return engine_->kernel_memory(); }
    [[nodiscard]] std::shared_ptr<const RecordRing> recorder() const override {
        return engine_->ring();
    }

    std::optional<Sample> next(const Wait& wait) override {
        if (before_reload_ || finished_)
            return std::exchange(before_reload_, std::nullopt);
        while (has_packet(wait)) {
            if (counted_ > 0 && PacketClock::is_step(latest_, packet_.time)) {
                if (start_)
                    return cut(latest_);
                follow_step();
            }
            if (!start_)
                begin_second();
            if (packet_.time >= second_end_)
                return cut(second_end_);
            if (stated_ != packet_.time)
                note_outlier();
            engine_->count(packet_);
            latest_ = std::max(latest_, packet_.time);
            earliest_ = std::min(earliest_, packet_.time);
            holds_packet_ = false;
            if (++counted_ % packets_between_pauses == 0 && wait_has_ended(wait))
                return cut_early();
        }
        if (counted_ < packet_limit_ && !packets_.finished())
            return cut_early();

        finished_ = true;
        Sample last = cut(latest_);
        if (jumps_ > most_jumps_told)
            last.warnings.push_back(
                fmt::format("{} has {} jumps in time in all; reordercap sorts a capture",
                            packets_.name(), jumps_));
        return last;
    }

    // A file can wait, so all of the work is left to the commit.
    Commit prepare(ConfigPtr config) override {
        return [this, config] {
            if (start_)
                before_reload_ = cut(latest_);
            engine_->reconfigure(config);
        };
    }

private:
    static constexpr std::uint64_t packets_between_pauses = 4096;
    static constexpr std::uint64_t most_jumps_told = 5;

    bool has_packet(const Wait& wait) {
        holds_packet_ =
            counted_ < packet_limit_ && (holds_packet_ || packets_.next(packet_, stated_, wait));
        return holds_packet_;
    }

    void follow_step() {
        const ClockStep step{latest_, packet_.time};
        clock_steps_ += step.size();
        cut_at_.reset();
        tell_of_jump(std::min(step.from, step.to), [&] {
            return fmt::format("time in {} jumps {} at packet {}; packets keep their own times",
                               packets_.name(), step.text(), counted_ + 1);
        });
    }

    void note_outlier() {
        tell_of_jump(packet_.time, [&] {
            return fmt::format("packet {} of {} is dated {}; it counts with its neighbours, at {}",
                               counted_ + 1, packets_.name(), iso_time(stated_),
                               iso_time(packet_.time));
        });
    }

    void tell_of_jump(Time time, const auto& text) {
        if (++jumps_ <= most_jumps_told)
            events_.push_back({time, KnownKind("clock"), text()});
    }

    void begin_second() {
        constexpr std::chrono::seconds second(1);
        start_ = cut_at_ ? std::max(*cut_at_, align_down(packet_.time, second)) : packet_.time;
        second_end_ = align_down(*start_, second) + second;
        earliest_ = latest_ = *start_;
    }

    /// Ends the sample before its second is over, since the caller may not ask for another.
    std::optional<Sample> cut_early() {
        return start_ ? std::optional(cut(latest_)) : std::nullopt;
    }

    Sample cut(Time end) {
        Sample sample{.start = start_.value_or(end),
                      .replayed = true,
                      .clock_steps = clock_steps_,
                      .events = std::exchange(events_, {})};
        sample.length = end - sample.start;
        sample.totals.dropped = packets_.dropped() - std::exchange(dropped_, packets_.dropped());
        sample.sources = {
            {.name = packets_.name(), .hook = "file", .dropped = sample.totals.dropped}};
        sample.before_pause =
            finished_ || (holds_packet_ && (packet_.time >= end + std::chrono::seconds(1) ||
                                            PacketClock::is_step(latest_, packet_.time)));
        engine_->collect(sample);
        for (const Event& event : sample.events)
            sample.warnings.push_back(event.text);
        for (std::string& problem : packets_.take_problems())
            sample.warnings.push_back(std::move(problem));
        if (start_ && earliest_ < *start_)
            sample.earliest = earliest_;
        start_.reset();
        cut_at_ = end;
        return sample;
    }

    CaptureSet packets_;
    std::unique_ptr<FileEngine> engine_;
    std::uint64_t packet_limit_;
    std::uint64_t counted_ = 0, dropped_ = 0, jumps_ = 0;

    CapturedPacket packet_;
    Time stated_;
    bool holds_packet_ = false; ///< Read, and not yet counted.
    bool finished_ = false;
    std::optional<Time> start_, cut_at_;
    Time second_end_, earliest_, latest_;
    Duration clock_steps_{};
    std::vector<Event> events_;
    std::optional<Sample> before_reload_;
};

} // namespace

std::unique_ptr<Source> open_capture_files(const Options& options, ConfigPtr config) {
    // What has been read from a pipe cannot be read again, so none of it may wait in a queue.
    const auto is_stored = [](const std::string& path) {
        std::error_code missing;
        const std::filesystem::file_status status = std::filesystem::status(path, missing);
        return path != "-" && (is_regular_file(status) || is_directory(status));
    };
    Options chosen = options;
    chosen.reads_ahead &= usable_cpus() > 1 && std::ranges::all_of(options.files, is_stored);
    std::unique_ptr<Source> files = std::make_unique<FileSource>(chosen, std::move(config));
    return chosen.reads_ahead ? read_ahead(std::move(files)) : std::move(files);
}

} // namespace weir::source
