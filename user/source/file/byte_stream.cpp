#include "user/source/file/byte_stream.hpp"

#include <algorithm>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>

#include "user/common/error.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

constexpr std::size_t read_size = std::size_t{128} << 10; // Stays in the second-level cache.
constexpr std::size_t least_read_size = std::size_t{16} << 10;

} // namespace

ByteStream::ByteStream(const std::string& path) : name_(path == "-" ? "standard input" : path) {
    file_ = Fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) {
        const int code = errno;
        throw SystemError("cannot read " + name_, code);
    }
    if (S_ISDIR(status.st_mode))
        throw SystemError("cannot read " + name_, EISDIR);
    if (S_ISREG(status.st_mode))
        file_size_ = status.st_size;
    // Thousands of small files may be open together, and each needs only a small window.
    buffer_.resize(
        std::clamp<std::uint64_t>(file_size_.value_or(read_size), least_read_size, read_size));
}

std::optional<double> ByteStream::progress() const {
    if (!file_size_)
        return std::nullopt;
    const std::uint64_t position = decompressor_ ? decompressor_->bytes_read() : bytes_read_;
    if (position >= *file_size_)
        return 1;
    return static_cast<double>(position) / static_cast<double>(*file_size_);
}

bool ByteStream::fill(std::size_t size, const Wait& wait) {
    std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
    end_ -= start_;
    start_ = 0;
    buffer_.resize(std::max(buffer_.size(), size));
    while (end_ < size)
        if (ended_ || !read_more(wait))
            return false;
    return true;
}

bool ByteStream::read_more(const Wait& wait) {
    const int from = decompressor_ ? decompressor_->output() : file_.get();
    for (;;) {
        if (!file_size_ && await(from, wait, SteadyTime::max()) != WakeReason::readable)
            return false;
        const ssize_t got = read(from, buffer_.data() + end_, buffer_.size() - end_);
        if (got >= 0) {
            end_ += got;
            bytes_read_ += got;
            ended_ = got == 0;
            if (ended_ && decompressor_)
                ending_ = decompressor_->finish();
            return !ended_;
        }
        if (const int code = errno; code != EINTR && code != EAGAIN)
            throw SystemError("cannot read " + name_, code);
    }
}

bool ByteStream::decompress() {
    if (decompressor_ || start_ == end_)
        return false;
    decompressor_ = std::make_unique<Decompressor>(
        std::move(file_), std::vector(buffer_.data() + start_, buffer_.data() + end_));
    start_ = end_ = 0;
    ended_ = false;
    return true;
}

} // namespace weir::source
