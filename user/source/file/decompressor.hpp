#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "user/common/fd.hpp"

namespace weir::source {

/// Decompresses on a thread of its own, since libarchive cannot be interrupted while it waits.
class Decompressor {
public:
    /// `head` is what has already been read from `input`.
    Decompressor(Fd input, std::vector<std::uint8_t> head);
    Decompressor(const Decompressor&) = delete;
    Decompressor& operator=(const Decompressor&) = delete;
    ~Decompressor();

    /// The descriptor from which to read the decompressed data.
    [[nodiscard]] int output() const { return output_.get(); }
    [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

    struct Ending {
        bool is_early = false;
        std::string damage;
    };
    /// To be called once, when the output has ended.
    Ending finish();

private:
    void run();
    void run_zlib();
    void run_libarchive();
    /// Into buffer_. 0 at the end, after an error, or when nobody wants the output any more.
    std::size_t read_input();
    bool send_output(const void* bytes, std::size_t size);

    Fd input_, output_, far_end_;
    std::vector<std::uint8_t> buffer_;
    std::atomic<std::uint64_t> bytes_read_ = 0;
    bool input_ended_ = false;
    Ending ending_;
    std::thread thread_;
};

} // namespace weir::source
