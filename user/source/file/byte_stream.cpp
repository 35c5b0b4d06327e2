#include "user/source/file/byte_stream.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include <archive.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <zlib.h>

#include "user/common/error.hpp"
#include "user/common/signals.hpp"
#include "user/source/waiting.hpp"

namespace weir::source {
namespace {

constexpr std::size_t read_size = std::size_t{128} << 10; // Stays in the second-level cache.
constexpr std::size_t least_read_size = std::size_t{16} << 10;

} // namespace

/// Decompresses on a thread of its own, since libarchive cannot be interrupted while it waits.
class ByteStream::Decompressor {
public:
    /// `head` is what has already been read from `input`.
    Decompressor(Fd input, std::vector<std::uint8_t> head)
        : input_(std::move(input)), buffer_(std::move(head)) {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
            throw SystemError("cannot begin to decompress");
        output_ = Fd(ends[0]);
        far_end_ = Fd(ends[1]);
        thread_ = std::thread(&Decompressor::run, this);
    }

    ~Decompressor() {
        shutdown(output_.get(), SHUT_RDWR); // Wakes the thread, whichever end it waits for.
        if (thread_.joinable())
            thread_.join();
    }

    /// The descriptor from which to read the decompressed data.
    [[nodiscard]] int output() const { return output_.get(); }
    [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

    /// To be called once, when the output has ended.
    Ending finish() {
        thread_.join();
        return ending_;
    }

private:
    /// Reads into buffer_. Gives 0 at the end, after an error, or when nobody wants the output.
    std::size_t read_input() {
        auto size = static_cast<ssize_t>(buffer_.size());
        if (bytes_read_ > 0) {
            std::array<pollfd, 2> watched{{{input_.get(), POLLIN, 0}, {far_end_.get(), POLLIN, 0}}};
            TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
            if (watched[1].revents != 0)
                return 0;
            buffer_.resize(block_size);
            size = TEMP_FAILURE_RETRY(read(input_.get(), buffer_.data(), buffer_.size()));
        }
        if (size < 0)
            ending_.damage = std::strerror(errno);
        input_ended_ = size <= 0;
        bytes_read_ += input_ended_ ? 0 : size;
        return input_ended_ ? 0 : size;
    }

    bool send_output(const void* bytes, std::size_t size) {
        const auto* next = static_cast<const char*>(bytes);
        for (const char* end = next + size; next < end;) {
            const ssize_t sent =
                TEMP_FAILURE_RETRY(send(far_end_.get(), next, end - next, MSG_NOSIGNAL));
            if (sent < 0)
                return false;
            next += sent;
        }
        return true;
    }

    void run() {
        leave_signals_to_others();
        if (buffer_.size() >= 2 && buffer_[0] == 0x1f && buffer_[1] == 0x8b)
            run_zlib();
        else
            run_libarchive();
        shutdown(far_end_.get(), SHUT_WR);
    }

    /// gzip goes through zlib: libarchive skips its CRC, and loses the last 64 KiB of a cut file.
    void run_zlib() {
        constexpr int gzip_header = 16;
        z_stream stream{};
        int status = inflateInit2(&stream, MAX_WBITS + gzip_header);
        const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
        std::vector<std::uint8_t> block(block_size);
        while (status == Z_OK || status == Z_STREAM_END) {
            const bool may_hold_more =
                status == Z_OK && stream.total_in > 0 && stream.avail_out == 0;
            if (stream.avail_in == 0 && !may_hold_more) {
                stream.avail_in = read_input();
                stream.next_in = buffer_.data();
                ending_.is_early = status != Z_STREAM_END;
                if (stream.avail_in == 0)
                    return;
            }
            if (status == Z_STREAM_END) // Another member follows.
                inflateReset(&stream);
            stream.next_out = block.data();
            stream.avail_out = block.size();
            status = inflate(&stream, Z_NO_FLUSH);
            status = status == Z_BUF_ERROR ? Z_OK : status; // It had nothing more after all.
            if (!send_output(block.data(), block.size() - stream.avail_out))
                return;
        }
        ending_.damage = std::string("gzip: ") + (stream.msg != nullptr ? stream.msg : "bad data");
    }

    void run_libarchive() {
        const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                           archive_read_free);
        archive* reader = owner.get();
        // Only these formats are enabled, since libarchive runs outside programs for some others.
        for (const auto support :
             {archive_read_support_filter_zstd, archive_read_support_filter_xz,
              archive_read_support_filter_bzip2, archive_read_support_filter_lz4,
              archive_read_support_format_raw, archive_read_support_format_empty})
            support(reader);
        const auto read_some = [](archive* /*reader*/, void* opaque, const void** bytes) {
            auto& self = *static_cast<Decompressor*>(opaque);
            const auto size = static_cast<la_ssize_t>(self.read_input());
            *bytes = self.buffer_.data();
            return size;
        };

        archive_entry* entry = nullptr;
        int status = archive_read_open(reader, this, nullptr, read_some, nullptr);
        if (status == ARCHIVE_OK)
            status = archive_read_next_header(reader, &entry);
        while (status == ARCHIVE_OK) {
            const void* bytes = nullptr;
            std::size_t size = 0;
            la_int64_t offset = 0;
            status = archive_read_data_block(reader, &bytes, &size, &offset);
            if (status == ARCHIVE_OK && !send_output(bytes, size))
                return;
        }
        if (status == ARCHIVE_EOF) {
            // With bzip2 and lz4, libarchive reports a normal end if a member is followed by
            // anything but another member. So unread bytes mean damage.
            const auto used = static_cast<std::uint64_t>(archive_filter_bytes(reader, -1));
            if (used < bytes_read_ || (!input_ended_ && read_input() > 0))
                ending_.damage = fmt::format("the data from byte {} on is not {}", used,
                                             archive_filter_name(reader, 0));
        } else if (input_ended_) {
            ending_.is_early = true;
        } else {
            const char* cause = archive_error_string(reader);
            ending_.damage = cause != nullptr ? cause : "bad compressed data";
        }
    }

    static constexpr std::size_t block_size = 64 << 10;

    Fd input_, output_, far_end_;
    std::vector<std::uint8_t> buffer_;
    std::atomic<std::uint64_t> bytes_read_ = 0;
    bool input_ended_ = false;
    Ending ending_;
    std::thread thread_;
};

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

ByteStream::~ByteStream() = default;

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
