#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "user/source/file/timestamp_repair.hpp"

namespace weir::source {

/// Capture files read as one, in the order of their packets' times. Only those that overlap in time
/// are open together.
class CaptureSet {
public:
    /// A folder stands for the files in it. Throws Error if a path is missing or none is a capture.
    explicit CaptureSet(const std::vector<std::string>& paths);

    /// As TimestampRepair::next(). Throws Error if more files overlap than can be open.
    bool next(CapturedPacket& packet, Time& stated, const Wait& wait) {
        if (!is_set_ && current_ && current_->packets.next(packet, stated, wait))
            return true;
        return merge(packet, stated, wait);
    }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool finished() const {
        return !current_ && open_.empty() && waiting_.empty() && undated_.empty();
    }
    /// What has been wrong with files since the last call.
    std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }
    [[nodiscard]] std::uint64_t dropped() const;
    /// Unknown if one of them is a pipe.
    [[nodiscard]] std::optional<double> progress() const;

private:
    struct File {
        std::string path;
        std::optional<std::uint64_t> size; ///< A pipe has none.
        Time first = Time::min();
    };

    struct OpenFile {
        OpenFile(const File& file, std::size_t number)
            : size(file.size.value_or(0)), serial(number), reader(file.path) {}

        std::uint64_t size;
        std::size_t serial; ///< The order of opening, which breaks ties between equal times.
        CaptureReader reader;
        TimestampRepair packets{reader};
        CapturedPacket head; ///< Its next packet.
        Time stated;
    };
    using OpenFilePtr = std::unique_ptr<OpenFile>;

    static std::deque<File> files_at(const std::vector<std::string>& paths);
    static bool comes_later(const OpenFilePtr& one, const OpenFilePtr& other);
    void date_next();
    void open_next();
    bool read_head(const Wait& wait);
    bool merge(CapturedPacket& packet, Time& stated, const Wait& wait);
    template <typename Step>
    bool attempt(Step step);

    std::string name_;
    bool is_set_ = false;

    // Each file moves through these four in order. It then moves between `current_` and `open_`
    // once for each of its packets.
    std::deque<File> undated_;
    std::deque<File> waiting_;      ///< In the order of their first packets, once all are dated.
    OpenFilePtr current_;           ///< The one whose next packet has yet to be read.
    std::vector<OpenFilePtr> open_; ///< A heap, with the earliest next packet in front.

    std::vector<std::string> problems_;
    std::optional<std::uint64_t> all_bytes_ = 0;
    std::uint64_t closed_bytes_ = 0;
    std::uint64_t other_drops_ = 0; ///< Of all files but the current one.
    std::size_t opened_ = 0;
};

} // namespace weir::source
