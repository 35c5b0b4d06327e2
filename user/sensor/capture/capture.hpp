#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "user/recorder/expression_matcher.hpp"
#include "user/sensor/capture/store.hpp"
#include "user/sensor/job_queue.hpp"

namespace weir::sensor {

/// The packets that a capture wanted, and that the ring overwrote in one gap.
struct Loss {
    Time from, to;
    double packets = 0;

    /// How many of them came from `start` to `end`, if they came evenly.
    [[nodiscard]] double within(Time start, Time end) const;
};

/// The ring counts all its records, and those with each of the first few marks, so for those
/// selections the loss is exact. Any other is taken to be as common in the gap as on either side.
Loss loss_in(const recorder::Gap& gap, const recorder::PacketSelection& wanted,
             const recorder::RingReader& reader);

/// A sum of losses, for a capture whose start and end are not yet known.
class Losses {
public:
    void add(const Loss& loss) { open_.push_back(loss); }
    /// Bounds the memory, once the start is fixed and the end is known to be no earlier than `end`.
    void settle(Time start, Time end);
    [[nodiscard]] std::uint64_t within(Time start, Time end) const;

private:
    std::vector<Loss> open_;
    double settled_ = 0;
};

/// One capture in progress: it takes its packets from the ring and passes them to the disk worker.
/// It never waits for the disk; what the disk cannot keep up with is counted as missed.
class Capture {
public:
    /// Called once, on the disk's thread, when the lead-in is in the file.
    using LeadInHandler = std::function<void(const Blame&)>;

    Capture(Firing firing, recorder::RingReader reader, std::shared_ptr<CaptureWriter> writer,
            RunMode mode, JobQueue& disk, LeadInHandler on_lead_in);

    /// Takes what is new. In a replay, `replay_time` is how far the file has been read.
    void follow(Time replay_time);
    /// Goes on in another ring.
    void move_to(std::shared_ptr<const RecordRing> ring,
                 std::shared_ptr<const recorder::RingKeeper> keeper);
    /// Takes all that the ring has at once. After that, firing() names the hosts that are to blame.
    void catch_up();
    /// Takes what is left and closes the files; `reason` goes into the .json.
    void end(std::string reason);

    [[nodiscard]] bool has_ended() const { return ended_; }
    [[nodiscard]] const Firing& firing() const { return firing_; }

private:
    enum class Reading { settled, all };

    void read(Reading reading);
    void take(const recorder::RecordedPacket& packet);
    std::uint32_t snaplen_for(const recorder::RecordedPacket& packet);
    void lose(const recorder::Gap& gap);
    void leave_lead_in();
    void blame(const recorder::RecordedPacket& packet, double weight);
    void flush();
    void announce();
    [[nodiscard]] bool is_full() const;
    [[nodiscard]] Blame blamed() const;
    [[nodiscard]] CaptureOutcome outcome() const;

    Firing firing_;
    Time start_; ///< From here on, each wanted packet is taken or counted as missed.
    Time until_;
    Time read_until_ = Time::min(); ///< The latest packet that was looked at, wanted or not.
    recorder::RingReader reader_;
    std::shared_ptr<CaptureWriter> writer_;
    RunMode mode_;
    JobQueue& disk_;
    LeadInHandler on_lead_in_;
    /// A flood's filter has been checked to spare honest traffic, so what it matches is the attack.
    /// Without a filter the two cannot be told apart, and no packet keeps its payload.
    std::optional<recorder::ExpressionMatcher> is_attack_;
    SteadyTime begun_ = std::chrono::steady_clock::now();
    SteadyTime next_flush_;

    recorder::PcapBatch batch_;
    std::optional<std::uint16_t> link_type_;
    std::uint64_t packets_ = 0;
    std::uint64_t refused_ = 0; ///< Packets that were read from the ring, but not written.
    Losses losses_;
    Parties parties_; ///< Of the wanted packets, while the trigger was over its threshold.
    bool has_start_ = false, in_lead_in_ = true, announced_ = false, ended_ = false;
};

} // namespace weir::sensor
