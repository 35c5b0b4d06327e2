#include "user/probe/file/capture_set.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <sys/stat.h>

#include "user/common/error.hpp"

namespace weir::probe {
namespace {

/// Hidden files are a copying program's or a desktop's.
std::vector<std::string> files_in(const std::string& folder) {
    std::vector<std::string> paths;
    std::error_code error, vanished;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error))
        if (entry.is_regular_file(vanished) && !entry.path().filename().string().starts_with('.'))
            paths.push_back(entry.path());
    if (error)
        throw SystemError("cannot read " + folder, error.value());
    if (paths.empty())
        throw Error(folder + " is a folder with no files in it");
    std::ranges::sort(paths);
    return paths;
}

} // namespace

std::vector<CaptureSet::File> CaptureSet::files_at(const std::vector<std::string>& paths) {
    std::vector<File> files;
    std::set<std::pair<dev_t, ino_t>> known;
    for (const std::string& given : paths) {
        std::error_code missing;
        const bool is_folder = given != "-" && std::filesystem::is_directory(given, missing);
        for (const std::string& path : is_folder ? files_in(given) : std::vector{given}) {
            struct stat status {};
            if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
                const int code = errno;
                throw SystemError("cannot read " + path, code);
            }
            if (!known.emplace(status.st_dev, status.st_ino).second)
                continue;
            File& file = files.emplace_back(File{path});
            if (S_ISREG(status.st_mode))
                file.size = status.st_size;
        }
    }
    return files;
}

/// One bad file does not end a set.
template <typename Step>
bool CaptureSet::attempt(Step step) {
    try {
        step();
        return true;
    } catch (const Error& error) {
        if (!is_set_)
            throw;
        problems_.emplace_back(error.what());
        return false;
    }
}

CaptureSet::CaptureSet(const std::vector<std::string>& paths) {
    std::vector<File> files = files_at(paths);
    is_set_ = files.size() > 1;
    name_ = paths.size() > 1 && is_set_
                ? fmt::format("{} and {} more", paths.front(), paths.size() - 1)
                : paths.front();
    for (File& file : files) {
        if (is_set_ && !date(file))
            continue;
        all_bytes_ =
            all_bytes_ && file.size ? std::optional(*all_bytes_ + *file.size) : std::nullopt;
        waiting_.push_back(std::move(file));
    }
    if (waiting_.empty())
        throw Error(
            fmt::format("none of the {} files can be read: {}", files.size(), problems_.front()));
    std::ranges::stable_sort(waiting_, {}, &File::first);
    if (!is_set_) {
        open_.emplace_back(waiting_.front());
        waiting_.clear();
    }
}

/// What can be read only once stays undated, and so is opened first.
bool CaptureSet::date(File& file) {
    return !file.size || file.path == "-" || attempt([&] {
        OpenFile trial(file);
        if (trial.packets.next(trial.head, trial.stated, {}))
            file.first = trial.head.time;
    });
}

/// Closes the files that have ended. False if the wait has ended.
bool CaptureSet::read_heads(const Wait& wait) {
    for (auto file = open_.begin(); file != open_.end();) {
        const bool is_readable =
            file->has_head || !is_set_ ||
            attempt([&] { file->has_head = file->packets.next(file->head, file->stated, wait); });
        if (file->has_head) {
            ++file;
            continue;
        }
        if (is_readable && !file->packets.finished())
            return false;
        if (!file->reader.problem().empty())
            problems_.push_back(file->reader.problem());
        closed_bytes_ += file->size;
        closed_drops_ += file->reader.dropped();
        file = open_.erase(file);
    }
    return true;
}

bool CaptureSet::merge(CapturedPacket& packet, Time& stated, const Wait& wait) {
    while (read_heads(wait) && !finished()) {
        const auto earliest = std::ranges::min_element(
            open_, {}, [](const OpenFile& file) { return file.head.time; });
        if (waiting_.empty() || (!open_.empty() && earliest->head.time <= waiting_.front().first)) {
            packet = earliest->head;
            stated = earliest->stated;
            earliest->has_head = false;
            return true;
        }
        attempt([&] { open_.emplace_back(waiting_.front()); });
        waiting_.pop_front();
    }
    return false;
}

std::uint64_t CaptureSet::dropped() const {
    std::uint64_t sum = closed_drops_;
    for (const OpenFile& file : open_)
        sum += file.reader.dropped();
    return sum;
}

std::optional<double> CaptureSet::progress() const {
    if (!all_bytes_)
        return std::nullopt;
    auto done = static_cast<double>(closed_bytes_);
    for (const OpenFile& file : open_)
        done += file.reader.progress().value_or(0) * static_cast<double>(file.size);
    return finished() ? 1 : done / static_cast<double>(std::max<std::uint64_t>(*all_bytes_, 1));
}

} // namespace weir::probe
