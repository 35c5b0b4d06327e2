// How weir's writers share a disk that is nearly full. Each leaves more of it free than those that
// matter more, so the pages stop before the captures do, and the sensor's periods stop last.
#pragma once

#include <cstdint>
#include <string>

#include "user/common/error.hpp"

namespace weir {

/// What is to be written, from the most needed to the least. The *reserve* is a twentieth of the
/// disk, but at least 128 KiB and at most 64 MiB.
enum class DiskUse {
    period,    ///< Leaves only enough for mon.lite.
    digest,    ///< Leaves the reserve, since merging digests fills SQLite's log.
    capture,   ///< Leaves the reserve.
    overview,  ///< The menu's pages, which report the shortage. Leaves the reserve.
    report,    ///< The other pages, baselines and summaries. Leaves one and a half reserves.
    retention, ///< Keeping more of the past. Leaves two reserves, so that all the others have room.
};

/// A write did not fit, or would have taken room that another needs more.
class DiskFullError : public Error {
public:
    using Error::Error;
};

/// The space of a file system at one moment. One that does not state its size has no limit.
class Disk {
public:
    static constexpr std::uint64_t block_size = 4096;

    /// Measures the file system that holds `path`, or that would hold it.
    explicit Disk(const std::string& path);

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t available() const { return available_; }
    /// The bytes that this use must leave free.
    [[nodiscard]] std::uint64_t kept_from(DiskUse use) const;
    /// The bytes that this use may take, in whole blocks.
    [[nodiscard]] std::uint64_t spare(DiskUse use) const;

private:
    std::uint64_t size_, available_;
};

/// Files occupy whole blocks.
constexpr std::uint64_t in_blocks(std::uint64_t bytes) {
    return (bytes + Disk::block_size - 1) / Disk::block_size * Disk::block_size;
}

bool on_same_disk(const std::string& one, const std::string& other);

/// 0 if there is no such file.
std::uint64_t size_on_disk(const std::string& path);

/// Throws DiskFullError unless `bytes` more can be spared for `path`.
void require_room(const std::string& path, DiskUse use, std::uint64_t bytes);

} // namespace weir
