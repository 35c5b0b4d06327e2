#include <algorithm>
#include <limits>
#include <utility>

#include "user/probe/engine.hpp"
#include "user/probe/waiting.hpp"

namespace weir {
namespace {

/// Cuts a capture into samples by its packets' time, which is never taken to run backwards.
class FileSource final : public Source {
public:
    FileSource(const ProbeOptions& options, ConfigPtr config)
        : name_(options.file), reader_(options.file),
          engine_(options.engine == Engine::kernel ? make_kernel_engine(options, std::move(config))
                                                   : make_host_engine(options, std::move(config))),
          packets_left_(options.packet_limit.value_or(std::numeric_limits<std::uint64_t>::max())) {}

    [[nodiscard]] SourceKind kind() const override { return SourceKind::file; }
    [[nodiscard]] bool finished() const override { return finished_ && !before_reload_; }
    [[nodiscard]] std::optional<double> progress() const override { return reader_.progress(); }
    [[nodiscard]] std::uint64_t kernel_memory() const override { return engine_->kernel_memory(); }
    [[nodiscard]] std::shared_ptr<const RecordRing> recorder() const override {
        return engine_->ring();
    }

    std::optional<Sample> next(const Wait& wait) override {
        if (before_reload_ || finished_)
            return std::exchange(before_reload_, std::nullopt);
        while (has_packet(wait)) {
            if (!start_)
                begin_second();
            if (packet_.time >= second_end_)
                return cut(second_end_);
            engine_->count(packet_);
            latest_ = std::max(latest_, packet_.time);
            earliest_ = std::min(earliest_, packet_.time);
            holds_packet_ = false;
            if (--packets_left_ % packets_between_pauses == 0 && wait_has_ended(wait))
                return cut_early();
        }
        if (packets_left_ > 0 && !reader_.finished())
            return cut_early();

        finished_ = true;
        Sample last = cut(latest_);
        if (!reader_.problem().empty())
            last.warnings.push_back(reader_.problem());
        return last;
    }

    void reconfigure(ConfigPtr config) override {
        if (start_)
            before_reload_ = cut(latest_);
        engine_->reconfigure(std::move(config));
    }

private:
    static constexpr std::uint64_t packets_between_pauses = 4096;

    bool has_packet(const Wait& wait) {
        holds_packet_ = packets_left_ > 0 && (holds_packet_ || reader_.next(packet_, wait));
        return holds_packet_;
    }

    static bool wait_has_ended(const Wait& wait) {
        const SteadyTime now = std::chrono::steady_clock::now();
        if (wait.pump)
            wait.pump();
        return (wait.deadline && now >= *wait.deadline) || is_readable(wait.interrupt_fd);
    }

    void begin_second() {
        constexpr std::chrono::seconds second(1);
        start_ = cut_at_ ? std::max(*cut_at_, align_down(packet_.time, second)) : packet_.time;
        second_end_ = align_down(*start_, second) + second;
        earliest_ = latest_ = *start_;
    }

    /// A caller that stops here must not lose what was counted.
    std::optional<Sample> cut_early() {
        return start_ ? std::optional(cut(latest_)) : std::nullopt;
    }

    Sample cut(Time end) {
        Sample sample{.start = start_.value_or(end), .replayed = true};
        sample.length = end - sample.start;
        sample.totals.dropped = reader_.dropped() - std::exchange(dropped_, reader_.dropped());
        sample.sources = {{.name = name_, .hook = "file", .dropped = sample.totals.dropped}};
        engine_->collect(sample);
        if (start_ && earliest_ < *start_)
            sample.earliest = earliest_;
        start_.reset();
        cut_at_ = end;
        return sample;
    }

    std::string name_;
    CaptureReader reader_;
    std::unique_ptr<FileEngine> engine_;
    std::uint64_t packets_left_;
    std::uint64_t dropped_ = 0;

    CapturedPacket packet_;
    bool holds_packet_ = false; ///< Read, and not yet counted.
    bool finished_ = false;
    std::optional<Time> start_, cut_at_;
    Time second_end_, earliest_, latest_;
    std::optional<Sample> before_reload_;
};

} // namespace

std::unique_ptr<Source> open_capture_file(const ProbeOptions& options, ConfigPtr config) {
    return std::make_unique<FileSource>(options, std::move(config));
}

} // namespace weir
