#include "user/web/baselines/kept_copies.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include <fmt/format.h>

#include "user/common/disk.hpp"
#include "user/common/file.hpp"
#include "user/common/time.hpp"

namespace weir::web {

namespace fs = std::filesystem;

KeptCopies::KeptCopies(const std::string& folder) : folder_(folder) {
    std::error_code none_yet;
    for (const fs::path& path : fs::directory_iterator(folder_ / ".kept", none_yet))
        if (Copy copy; std::sscanf(path.filename().c_str(), "%" SCNd64 "-%" SCNd64, &copy.end,
                                   &copy.until) == 2)
            copies_.push_back(copy);
}

void KeptCopies::keep(const std::string& file, std::int64_t end, std::int64_t next) {
    const Copy copy{end, std::max(end, next + (next - end))};
    const fs::path path = folder_of(copy) / file;
    const fs::path draft = folder_of(copy) / "draft"; // So that a kill leaves no half copy.
    require_room(path, DiskUse::report, size_on_disk(folder_ / file));
    fs::create_directories(path.parent_path());
    fs::copy_file(folder_ / file, draft, fs::copy_options::overwrite_existing);
    apply_umask(draft); // A copy has the mode of its original.
    fs::rename(draft, path);
    if (std::ranges::count(copies_, copy) == 0)
        copies_.push_back(copy);
}

std::optional<std::int64_t> KeptCopies::nearer(const std::string& file, std::int64_t end,
                                               std::int64_t time) const {
    std::optional<std::int64_t> best;
    for (const Copy& copy : copies_)
        if (std::abs(copy.end - time) < std::abs(best.value_or(end) - time) &&
            fs::exists(folder_of(copy) / file))
            best = copy.end;
    return best;
}

void KeptCopies::restore(const std::string& file, std::int64_t end) {
    for (const Copy& copy : copies_)
        if (copy.end == end && fs::exists(folder_of(copy) / file))
            return fs::rename(folder_of(copy) / file, folder_ / file);
}

// A copy that is long overdue was leapt over by another jump, which may be as wrong as the first.
void KeptCopies::expire(std::int64_t now) {
    std::erase_if(copies_, [&](const Copy& copy) {
        const fs::path folder = folder_of(copy);
        const bool due = now > copy.until && now < copy.until + 30 * day_seconds;
        const auto is_file = [](const fs::directory_entry& entry) {
            return entry.is_regular_file();
        };
        return (due || std::ranges::none_of(fs::recursive_directory_iterator(folder), is_file)) &&
               fs::remove_all(folder) > 0;
    });
}

fs::path KeptCopies::folder_of(const Copy& copy) const {
    return folder_ / ".kept" / fmt::format("{}-{}", copy.end, copy.until);
}

} // namespace weir::web
