#include "user/history/set_aside.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <vector>

#include <fmt/format.h>
#include <fnmatch.h>

#include "user/common/error.hpp"
#include "user/common/time.hpp"

namespace weir::history {
namespace {

namespace fs = std::filesystem;

/// A failing disk may damage each new file in turn, and the copies must not pile up.
constexpr std::size_t most_set_aside = 3;

/// The log comes first: left behind by a kill, it would be replayed into the new file.
constexpr std::array side_files{"-wal", "-shm", "-journal", ""};

std::string set_aside_prefix(const std::string& path) {
    constexpr std::size_t longest_stem = 200; // Leaves room for the suffixes within NAME_MAX.
    return path.substr(0, path.rfind('/') + 1 + longest_stem) + ".damaged-";
}

/// Oldest first. A file that an operator has given another name is not among them.
std::vector<std::string> set_aside_from(const std::string& path) {
    const fs::path prefix = fs::absolute(set_aside_prefix(path));
    const std::string stem = prefix.filename();
    std::vector<std::string> found;
    std::error_code error;
    for (fs::directory_iterator entry(prefix.parent_path(), error), end; !error && entry != end;
         entry.increment(error))
        if (const std::string name = entry->path().filename();
            name.starts_with(stem) &&
            fnmatch("+([0-9])T+([0-9])Z?(-+([0-9]))", &name[stem.size()], FNM_EXTMATCH) == 0)
            found.push_back(set_aside_prefix(path) + name.substr(stem.size()));
    std::ranges::sort(found);
    return found;
}

bool remove_with_side_files(const std::string& name) {
    bool removed = false;
    for (const char* suffix : side_files)
        removed = std::remove((name + suffix).c_str()) == 0;
    return removed;
}

} // namespace

std::string set_aside(const std::string& path) {
    const std::vector<std::string> earlier = set_aside_from(path);
    const std::string usual = set_aside_prefix(path) + file_stamp(std::chrono::system_clock::now());
    std::string name = usual;
    for (int serial = 2; std::ranges::count(earlier, name) > 0; ++serial)
        name = fmt::format("{}-{}", usual, serial);

    for (const char* suffix : side_files)
        if (std::rename((path + suffix).c_str(), (name + suffix).c_str()) != 0 && errno != ENOENT &&
            errno != ENAMETOOLONG)
            throw SystemError("cannot set aside the damaged " + path);
    for (std::size_t oldest = 0; oldest + most_set_aside <= earlier.size(); ++oldest)
        remove_with_side_files(earlier[oldest]);
    return name;
}

std::optional<std::string> remove_oldest_set_aside(const std::string& path) {
    for (const std::string& name : set_aside_from(path))
        if (remove_with_side_files(name))
            return name;
    return std::nullopt;
}

} // namespace weir::history
