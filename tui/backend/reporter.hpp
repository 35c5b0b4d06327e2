#pragma once

#include <functional>

#include "tui/backend/position.hpp"
#include "tui/backend/threads.hpp"

namespace weir::tui {

/// Keeps the samples, plays a file, and makes a snapshot whenever the view has cause to change.
class Reporter {
public:
    Mailbox<ReporterMail> inbox;

    /// `allow` lets the sampler read that many more samples.
    Reporter(const BackendSetup& setup, Outbox& outbox, std::function<void(int)> allow);

    /// Waits for mail or for a file's next second, and deals with it.
    void work();

private:
    void take(const SourceUpdate& update);
    void take(const Event& event) { timeline_.add(event); }
    void take(const request::Window& request);
    void take(const request::Host& request) { host_ = request.address; }
    void take(const request::Pause& request);
    void take(const request::GoTo& request);
    void take(const request::Step& request);
    void take(const request::Zoom& request);
    void take(const request::Play& request);
    void take(const request::Latest& request);
    void take(const request::SaveReport& request);

    [[nodiscard]] bool is_file() const { return source_.origin == Origin::file; }
    [[nodiscard]] std::optional<SteadyTime> next_duty() const;
    void keep(const SamplePtr& sample);
    void open_history(const std::string& directory);
    void say(std::string text) { outbox_.post(Status{Status::Kind::note, std::move(text)}); }
    void stop_playing();
    void play_file();
    void ask_for_samples();
    void publish();
    void show_stored(Snapshot& snapshot);
    const analysis::Window* total_at(Time second);
    void show_recent(Snapshot& snapshot);

    Outbox& outbox_;
    std::function<void(int)> allow_;
    std::size_t rows_;
    SourceState source_;

    Timeline timeline_;
    std::optional<StoredPeriods> stored_;
    Position position_{timeline_, stored_};
    WindowCache windows_;
    Time newest_;

    Duration window_ = default_window;
    bool since_start_ = false;
    std::optional<std::pair<Time, analysis::Window>> held_total_;
    std::optional<Address> host_;

    std::optional<SteadyTime> next_play_; ///< While a file plays.
    Duration play_interval_ = std::chrono::seconds(1);
    std::int64_t wanted_ = 0; ///< Samples of a file that are due.
    int allowed_ = 0;         ///< Samples that the sampler may yet send.

    std::optional<SteadyTime> publish_at_ = SteadyTime(); ///< While the view is out of date.
    SteadyTime rested_at_;
};

} // namespace weir::tui
