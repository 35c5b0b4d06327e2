#include "user/common/disk.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>
#include <sys/stat.h>

namespace weir {

Disk::Disk(const std::string& path) {
    constexpr std::uint64_t unlimited = std::uint64_t{1} << 60; // Can be added to without overflow.
    std::error_code error;
    std::filesystem::path existing = std::filesystem::absolute(path, error);
    while (!std::filesystem::exists(existing, error) && existing.has_relative_path())
        existing = existing.parent_path();
    const std::filesystem::space_info space = std::filesystem::space(existing, error);
    const bool is_known = !error && space.capacity > 0;
    size_ = is_known ? space.capacity : unlimited;
    available_ = is_known ? space.available : unlimited;
}

std::uint64_t Disk::kept_from(DiskUse use) const {
    constexpr std::uint64_t room_for_monlite = 1 << 20;
    const auto reserve = std::clamp<std::uint64_t>(size_ / 20, 128 << 10, 64 << 20);
    switch (use) {
    case DiskUse::period:
        return std::min(reserve / 4, room_for_monlite);
    case DiskUse::digest:
    case DiskUse::capture:
    case DiskUse::overview:
        return reserve;
    case DiskUse::report:
        return reserve * 3 / 2;
    case DiskUse::retention:
        break;
    }
    return reserve * 2;
}

std::uint64_t Disk::spare(DiskUse use) const {
    return (available_ - std::min(available_, kept_from(use))) / block_size * block_size;
}

bool on_same_disk(const std::string& one, const std::string& other) {
    struct stat first {
    }, second{};
    return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
           first.st_dev == second.st_dev;
}

std::uint64_t size_on_disk(const std::string& path) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    return error ? 0 : in_blocks(size);
}

void require_room(const std::string& path, DiskUse use, std::uint64_t bytes) {
    if (Disk(path).spare(use) < bytes)
        throw DiskFullError(fmt::format("there is no room for {}", path));
}

} // namespace weir
