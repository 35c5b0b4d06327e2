#include "user/sensor/output_lock.hpp"

#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/file.hpp"

namespace weir::sensor {
namespace {

// A disk that is full or read-only may recover, so the sensor starts anyway. Wrong permissions will
// not mend themselves, so they are an error.
void prepare_directory(const std::filesystem::path& path, std::string_view option) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (!error && faccessat(AT_FDCWD, path.c_str(), W_OK | X_OK, AT_EACCESS) != 0)
        error.assign(errno, std::generic_category());
    if (error && error.value() != EROFS && error.value() != ENOSPC)
        throw Error(fmt::format("cannot write in {}: {}; choose another place with {}",
                                path.string(), error.message(), option));
}

Fd locked(Fd fd, const std::string& path, std::string_view option) {
    if (fd && flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        throw Error(fmt::format("another sensor is using {}; stop it, or give this one its own {}",
                                path, option));
    return fd;
}

} // namespace

Fd lock_directory(const std::string& path) {
    prepare_directory(path, "-o");
    return locked(Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), path, "-o");
}

Fd lock_file(const std::string& path) {
    const std::filesystem::path file = std::filesystem::absolute(path);
    std::error_code error;
    if (std::filesystem::is_directory(file, error))
        throw UsageError(fmt::format("-m names a file, and {} is a folder; use -o", path));
    if (is_stream(file))
        return {};
    prepare_directory(file.parent_path(), "-m");
    // The file itself is replaced each period, so the lock needs one of its own.
    const std::string lock = file.parent_path() / ("." + file.filename().string() + ".lock");
    const int flags = O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    return locked(Fd(open(lock.c_str(), flags, 0600)), path, "-m");
}

} // namespace weir::sensor
