#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "user/common/fd.hpp"
#include "user/model/source.hpp"

namespace weir::source {

/// A file or pipe, read through a window. It gives what a pipe has so far, and can be interrupted
/// while it waits for more.
class ByteStream {
public:
    /// "-" is standard input.
    explicit ByteStream(const std::string& path);
    ~ByteStream();

    /// The next `size` bytes, valid until the next call. Null if the data or the wait ends first.
    std::uint8_t* peek(std::size_t size, const Wait& wait) {
        return end_ - start_ >= size || fill(size, wait) ? buffer_.data() + start_ : nullptr;
    }
    void skip(std::size_t size) { start_ += size; }
    /// Decompresses the stream from here on. False if it does so already, or nothing is left.
    bool decompress();

    [[nodiscard]] bool ended() const { return ended_; }
    /// After the end: whether it came in the middle of a record or of the compressed data.
    [[nodiscard]] bool ended_early() const { return start_ != end_ || ending_.is_early; }
    /// After the end: whether the compressed data was cut or damaged.
    [[nodiscard]] bool failed_to_decompress() const {
        return ending_.is_early || !damage().empty();
    }
    [[nodiscard]] const std::string& damage() const { return ending_.damage; }
    [[nodiscard]] const std::string& name() const { return name_; }
    /// Known for a regular file only.
    [[nodiscard]] std::optional<double> progress() const;

private:
    class Decompressor;
    /// How the compressed data ended.
    struct Ending {
        bool is_early = false;
        std::string damage;
    };

    bool fill(std::size_t size, const Wait& wait);
    bool read_more(const Wait& wait);

    std::string name_;
    Fd file_;
    std::optional<std::uint64_t> file_size_;
    std::uint64_t bytes_read_ = 0;
    std::vector<std::uint8_t> buffer_;
    std::size_t start_ = 0, end_ = 0;
    bool ended_ = false;
    std::unique_ptr<Decompressor> decompressor_;
    Ending ending_;
};

} // namespace weir::source
