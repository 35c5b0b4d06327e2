#include "user/probe/file/unpacker.hpp"

#include <array>
#include <cstring>
#include <memory>

#include <archive.h>
#include <poll.h>
#include <sys/socket.h>

#include "user/common/error.hpp"
#include "user/common/signals.hpp"

namespace weir::probe {

Unpacker::Unpacker(Fd input, std::vector<std::uint8_t> head)
    : input_(std::move(input)), buffer_(std::move(head)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw SystemError("cannot begin to decompress");
    output_ = Fd(ends[0]);
    far_end_ = Fd(ends[1]);
    thread_ = std::thread(&Unpacker::run, this);
}

Unpacker::~Unpacker() {
    shutdown(output_.get(), SHUT_RDWR); // Wakes the thread, whichever end it waits for.
    if (thread_.joinable())
        thread_.join();
}

Unpacker::Ending Unpacker::finish() {
    thread_.join();
    return ending_;
}

ssize_t Unpacker::read_input(archive* reader, const void** bytes) {
    constexpr std::size_t block_size = 64 << 10;
    auto size = static_cast<ssize_t>(buffer_.size());
    if (bytes_read_ > 0) {
        std::array<pollfd, 2> watched{{{input_.get(), POLLIN, 0}, {far_end_.get(), POLLIN, 0}}};
        if (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) < 0 ||
            watched[1].revents != 0)
            return ARCHIVE_FATAL;
        buffer_.resize(block_size);
        size = TEMP_FAILURE_RETRY(read(input_.get(), buffer_.data(), buffer_.size()));
    }
    if (size < 0) {
        archive_set_error(reader, errno, "%s", std::strerror(errno));
        return ARCHIVE_FATAL;
    }
    input_ended_ = size == 0;
    bytes_read_ += size;
    *bytes = buffer_.data();
    return size;
}

bool Unpacker::send_output(const void* bytes, std::size_t size) {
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

void Unpacker::run() {
    leave_signals_to_others();
    const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                       archive_read_free);
    archive* reader = owner.get();
    // Not all that it knows, since it would run other programs for some.
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                               archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                               archive_read_support_filter_lz4, archive_read_support_format_raw,
                               archive_read_support_format_empty})
        support(reader);
    const auto read_some = [](archive* from, void* self, const void** bytes) {
        return static_cast<Unpacker*>(self)->read_input(from, bytes);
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
    const char* cause = archive_error_string(reader);
    if (status != ARCHIVE_EOF && input_ended_)
        ending_.is_early = true;
    else if (status != ARCHIVE_EOF)
        ending_.damage = cause != nullptr ? cause : "bad compressed data";
    shutdown(far_end_.get(), SHUT_WR);
}

} // namespace weir::probe
