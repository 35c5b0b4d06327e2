#pragma once

#include <functional>

#include "user/viewer/event_log.hpp"
#include "user/viewer/messages.hpp"
#include "user/viewer/position.hpp"
#include "user/viewer/viewer.hpp"

namespace weir::viewer {

/// Keeps the samples, plays a file, and makes a snapshot whenever the view has cause to change.
class Reporter {
public:
    Mailbox<ReporterMail> inbox;

    /// `allow` lets the collector read that many more samples.
    Reporter(const Setup& setup, tui::Origin origin, Outbox& outbox,
             std::function<void(int)> allow);

    /// Waits for mail or for a file's next second, and deals with it.
    void work();

private:
    void take(const Reading& reading);
    void take(const Event& event);
    void take(const tui::request::Window& request);
    void take(const tui::request::Host& request);
    void take(const tui::request::Pause& request);
    void take(const tui::request::GoTo& request);
    void take(const tui::request::Step& request);
    void take(const tui::request::Play& request);
    void take(const tui::request::Latest& request);
    void take(const tui::request::SaveReport& request);

    [[nodiscard]] bool is_file() const { return source_.origin == tui::Origin::file; }
    [[nodiscard]] std::optional<SteadyTime> next_duty() const;
    void keep(const SamplePtr& sample);
    void open_archive(const std::string& directory);
    void stop_playing();
    void play_file();
    void ask_for_samples();
    void look_for_suspects();
    void publish();
    void show_recent(tui::Snapshot& snapshot);

    Outbox& outbox_;
    std::function<void(int)> allow_;
    std::size_t rows_;
    tui::SourceState source_;

    Timeline timeline_;
    std::optional<Archive> archive_;
    Position position_{timeline_, archive_};
    EventLog log_;
    WindowCache windows_;
    Time newest_, searched_until_; ///< For suspects.

    Duration window_ = tui::default_window;
    std::optional<Address> host_;

    std::optional<SteadyTime> next_play_; ///< While a file plays.
    Duration play_interval_ = std::chrono::seconds(1);
    std::int64_t wanted_ = 0; ///< Samples of a file that are due.
    int allowed_ = 0;         ///< Samples that the collector may yet send.

    std::optional<SteadyTime> publish_at_ = SteadyTime(); ///< While the view is out of date.
    SteadyTime rested_at_;
};

} // namespace weir::viewer
