// Captures on disk: the files of each, and the limit on all of them together.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>

#include "user/common/time.hpp"
#include "user/recorder/pcap_file.hpp"
#include "user/sensor/event_queue.hpp"
#include "user/sensor/triggers/firing.hpp"

namespace weir::sensor {

/// The captures on disk, which together stay within a limit. A capture is known by its stem, the
/// path without .pcap or .json. Files that weir did not name are neither counted nor touched.
class CaptureStore {
public:
    struct Grant {
        std::uint64_t bytes = 0;
        std::uint64_t removed = 0; ///< Captures that made way.
        bool disk_is_full = false; ///< If `bytes` falls short, the disk and not the limit is why.
    };

    /// Returns how many captures were removed to meet the limit.
    std::uint64_t configure(std::uint64_t limit, const std::set<std::string>& directories);

    /// DIRECTORY/NAME-TIME, which is the stem unless another capture has it.
    static std::string plain_stem(const std::string& directory, const std::string& name, Time time);

    /// Makes the directory and returns an unused stem like `plain`. Throws SystemError.
    std::string open(const std::string& plain);
    /// Room for an open capture to grow, for which the oldest closed ones are removed.
    Grant claim(const std::string& stem, std::uint64_t bytes);
    /// Gives back all that was claimed, and counts the files as they are.
    void close(const std::string& stem, std::uint64_t claimed);

private:
    struct Stored {
        std::string stem;
        std::uint64_t size = 0;
        Time written;
    };

    static Stored examine(const std::string& stem);
    void survey();
    void survey(const std::string& directory);
    std::uint64_t make_room(std::uint64_t bytes);

    std::uint64_t limit_ = 0;
    std::set<std::string> directories_, open_;
    std::deque<Stored> stored_; ///< Oldest first.
    std::uint64_t stored_bytes_ = 0, claimed_bytes_ = 0;
    SteadyTime surveyed_;
};

/// What only the reader of the ring knows about a capture.
struct CaptureOutcome {
    Blame blame;
    Time start; ///< Of the time that `missed` accounts for.
    std::uint64_t missed = 0;
    std::string ended = "interrupted";
};

/// One capture's two files. Its calls may block, and they turn failures into events.
class CaptureWriter {
public:
    CaptureWriter(Firing firing, CaptureStore& store, EventQueue& events);

    /// Chooses the name, which is empty if nothing can be written.
    std::string open(const std::string& plain_stem);
    void write(recorder::PcapBatch batch, std::uint16_t link_type, const CaptureOutcome& so_far);
    void close(CaptureOutcome outcome);

    /// Empty if there is no such file.
    [[nodiscard]] std::string pcap_path() const { return pcap_ ? stem_ + ".pcap" : ""; }
    /// Whether it has failed, and so takes no more packets. Any thread may ask.
    [[nodiscard]] bool has_stopped() const { return stopped_; }

private:
    void create(std::uint16_t link_type, const CaptureOutcome& so_far);
    void append(recorder::PcapBatch& batch);
    bool claim_up_to(std::uint64_t bytes);
    [[nodiscard]] std::string shortage() const;
    void stop(std::string ended, std::string_view reason);
    [[nodiscard]] std::string describe(const CaptureOutcome& outcome) const;

    Firing firing_;
    CaptureStore& store_;
    EventQueue& events_;
    std::string stem_;
    std::optional<recorder::PcapFile> pcap_;
    std::uint64_t claimed_ = 0, removed_ = 0;
    bool disk_is_full_ = false;

    std::uint64_t packets_ = 0, unwritten_ = 0;
    Time first_, last_;
    std::string ended_;
    std::atomic<bool> stopped_ = false;
};

} // namespace weir::sensor
