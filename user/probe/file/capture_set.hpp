#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "user/probe/file/timestamp_repair.hpp"

namespace weir::probe {

/// Capture files read as one, in the order of their packets' times. Only those that overlap in time
/// are open together.
class CaptureSet {
public:
    /// A folder stands for the files in it. Throws Error if a path is missing or none is a capture.
    explicit CaptureSet(const std::vector<std::string>& paths);

    /// As TimestampRepair::next().
    bool next(CapturedPacket& packet, Time& stated, const Wait& wait) {
        if (!is_set_ && !open_.empty() && open_.front().packets.next(packet, stated, wait))
            return true;
        return merge(packet, stated, wait);
    }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] bool finished() const { return open_.empty() && waiting_.empty(); }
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
        explicit OpenFile(const File& file) : size(file.size.value_or(0)), reader(file.path) {}

        std::uint64_t size;
        CaptureReader reader;
        TimestampRepair packets{reader};
        CapturedPacket head; ///< Its next packet,
        Time stated;
        bool has_head = false; ///< if that has been read.
    };

    static std::vector<File> files_at(const std::vector<std::string>& paths);
    bool date(File& file);
    bool merge(CapturedPacket& packet, Time& stated, const Wait& wait);
    bool read_heads(const Wait& wait);
    template <typename Step>
    bool attempt(Step step);

    std::string name_;
    bool is_set_ = false;
    std::deque<File> waiting_;
    std::list<OpenFile> open_;
    std::vector<std::string> problems_;
    std::optional<std::uint64_t> all_bytes_ = 0;
    std::uint64_t closed_bytes_ = 0, closed_drops_ = 0;
};

} // namespace weir::probe
