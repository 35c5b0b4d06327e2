#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "user/model/config.hpp"
#include "user/sensor/capture/capture.hpp"
#include "user/sensor/programs/programs.hpp"

namespace weir::sensor {

/// The expression that every packet of the trigger's captures matches; empty for any packet.
std::string capture_expression(const Trigger& trigger);

/// The bit that marks the packets of an expression.
std::optional<unsigned> mark_of(const std::string& expression, const Recording& recording);

/// What the kernel must record so that each trigger finds its packets. An expression keeps the bit
/// that it had in `previous`, so that a reload loses no lead-in.
Recording plan_recording(const Config& config, const Recording& previous);

/// Holds the captures in progress, and the first packets of each surge, which a later capture may
/// want. When live, a thread follows the ring for them. In a replay the caller must call follow().
class Captures {
public:
    /// `directory` is for the triggers that name none.
    Captures(RunMode mode, std::string directory, Programs& programs, EventQueue& events);
    Captures(const Captures&) = delete;
    Captures& operator=(const Captures&) = delete;
    ~Captures() { finish(); }

    /// Call this at the start and after each reload. It ends the captures whose packets are no
    /// longer recorded.
    void configure(const Config& config, std::shared_ptr<const RecordRing> ring);

    /// Raises the trigger's event, and starts its capture and its program. Returns the file, if
    /// any.
    std::string begin(Firing firing);
    /// The trigger has re-armed or has been removed, so its exec_end= is due.
    void conclude(const Firing& ending);

    void follow();
    /// Tells a replay how far the file has been read.
    void advance_to(Time time);

    /// Ends all and waits for the disk.
    void finish();

private:
    [[nodiscard]] std::string directory_of(const Trigger& trigger) const;
    [[nodiscard]] bool is_recorded(const Firing& firing) const;
    void end_if(const std::function<bool(const Firing&)>& is_over, const std::string& reason);
    void begin_without_capture(const Firing& firing);
    void make_way_for(const Firing& firing);
    void note_time(Duration now);
    void follow_live(const std::stop_token& stop);

    RunMode mode_;
    std::string directory_;
    EventQueue& events_;
    Programs& programs_;
    CaptureStore store_; ///< Only the jobs of `disk_` may use it.
    JobQueue disk_;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::shared_ptr<const RecordRing> ring_;
    std::shared_ptr<recorder::RingKeeper> keeper_; ///< Null if `ring_` is.
    Recording recording_;
    std::list<Capture> open_;
    Time replay_time_;
    std::jthread follower_; ///< It comes last, so that it ends before the others go.
};

} // namespace weir::sensor
