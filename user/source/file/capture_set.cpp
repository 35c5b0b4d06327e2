#include "user/source/file/capture_set.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

/// Skips hidden files, such as those that rsync or a desktop leaves in a folder.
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

/// Whether the process has run short of something, so that the fault is not the file's.
bool is_shortage(const Error& error) {
    const auto* failure = dynamic_cast<const SystemError*>(&error);
    const int code = failure != nullptr ? failure->code() : 0;
    return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS;
}

/// The soft limit is often 1024, for the sake of select(), and the hard one is far higher.
void allow_descriptors_for(std::size_t files) {
    constexpr rlim_t for_each = 3;       // A compressed file also has a pair of sockets.
    constexpr rlim_t for_the_rest = 256; // The history, captures, viewers and so on.
    const rlim_t wanted = for_each * files + for_the_rest;
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < wanted) {
        limit.rlim_cur = std::min(wanted, limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/// Throws SystemError if hardly any descriptor is free. A sensor needs some for its history and its
/// captures, so the files that it reads must not take the last ones.
void require_spare_descriptors(const std::string& path) {
    constexpr rlim_t spare = 32;
    // The kernel gives out the lowest free number, so all numbers below this one are in use.
    const Fd lowest_free(open("/", O_PATH | O_CLOEXEC));
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                        (!lowest_free || lowest_free.get() + spare > limit.rlim_cur))
        throw SystemError("cannot read " + path, EMFILE);
}

} // namespace

std::deque<CaptureSet::File> CaptureSet::files_at(const std::vector<std::string>& paths) {
    std::deque<File> files;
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

/// Runs `step`. A bad file in a set is only noted as a problem. But running out of descriptors or
/// memory throws, since a report without a good file's packets would pass for complete.
template <typename Step>
bool CaptureSet::attempt(Step step) {
    try {
        step();
        return true;
    } catch (const Error& error) {
        if (!is_set_)
            throw;
        if (is_shortage(error))
            throw Error(fmt::format("{}; {} files that overlap in time are open already, so raise "
                                    "`ulimit -n` or join some with mergecap",
                                    error.what(), open_.size()));
        problems_.emplace_back(error.what());
        return false;
    }
}

CaptureSet::CaptureSet(const std::vector<std::string>& paths) : undated_(files_at(paths)) {
    const std::size_t files = undated_.size();
    is_set_ = files > 1;
    name_ = paths.size() > 1 && is_set_
                ? fmt::format("{} and {} more", paths.front(), paths.size() - 1)
                : paths.front();
    for (const File& file : undated_)
        all_bytes_ =
            all_bytes_ && file.size ? std::optional(*all_bytes_ + *file.size) : std::nullopt;
    allow_descriptors_for(files);

    // Finding one readable capture is enough here. next() reads the first packet's time from each
    // of the others, because next() can be interrupted.
    while (waiting_.empty() && !undated_.empty())
        date_next();
    if (waiting_.empty())
        throw Error(fmt::format("none of the {} files can be read: {}", files, problems_.front()));
    if (!is_set_)
        open_next();
}

bool CaptureSet::comes_later(const OpenFilePtr& one, const OpenFilePtr& other) {
    return std::tie(one->head.time, one->serial) > std::tie(other->head.time, other->serial);
}

/// Reads the time of a file's first packet. A pipe cannot be read twice, so it just goes first.
void CaptureSet::date_next() {
    File file = std::move(undated_.front());
    undated_.pop_front();
    const auto read_first_time = [&] {
        OpenFile trial(file, 0);
        if (trial.packets.next(trial.head, trial.stated, {}))
            file.first = trial.head.time;
    };
    if (!is_set_ || !file.size || file.path == "-" || attempt(read_first_time))
        waiting_.push_back(std::move(file));
    else
        closed_bytes_ += *file.size;
    if (undated_.empty())
        std::ranges::stable_sort(waiting_, {}, &File::first);
}

void CaptureSet::open_next() {
    attempt([&] {
        if (!open_.empty())
            require_spare_descriptors(waiting_.front().path);
        current_ = std::make_unique<OpenFile>(waiting_.front(), opened_++);
    });
    waiting_.pop_front();
}

/// Puts the current file on the heap, or closes it if it has ended. False if the wait has ended.
bool CaptureSet::read_head(const Wait& wait) {
    OpenFile& file = *current_;
    bool has_head = false;
    const bool is_readable =
        !is_set_ || attempt([&] { has_head = file.packets.next(file.head, file.stated, wait); });
    if (!has_head && is_readable && !file.packets.finished())
        return false;

    other_drops_ += file.reader.dropped();
    if (has_head) {
        open_.push_back(std::move(current_));
        std::ranges::push_heap(open_, comes_later);
        return true;
    }
    if (!file.reader.problem().empty())
        problems_.push_back(file.reader.problem());
    closed_bytes_ += file.size;
    current_.reset();
    return true;
}

bool CaptureSet::merge(CapturedPacket& packet, Time& stated, const Wait& wait) {
    while ((!current_ || read_head(wait)) && !finished()) {
        if (!undated_.empty()) {
            date_next();
        } else if (!waiting_.empty() &&
                   (open_.empty() || waiting_.front().first < open_.front()->head.time)) {
            open_next();
        } else {
            std::ranges::pop_heap(open_, comes_later);
            current_ = std::move(open_.back());
            open_.pop_back();
            other_drops_ -= current_->reader.dropped();
            packet = current_->head;
            stated = current_->stated;
            return true;
        }
        // Opening a compressed file takes milliseconds, and there may be thousands.
        if (wait_has_ended(wait))
            return false;
    }
    return false;
}

std::uint64_t CaptureSet::dropped() const {
    return other_drops_ + (current_ ? current_->reader.dropped() : 0);
}

std::optional<double> CaptureSet::progress() const {
    if (!all_bytes_)
        return std::nullopt;
    const auto bytes_read = [](const OpenFilePtr& file) {
        return file ? file->reader.progress().value_or(0) * static_cast<double>(file->size) : 0;
    };
    double done = static_cast<double>(closed_bytes_) + bytes_read(current_);
    for (const OpenFilePtr& file : open_)
        done += bytes_read(file);
    return finished() ? 1 : done / static_cast<double>(std::max<std::uint64_t>(*all_bytes_, 1));
}

} // namespace weir::source
