// Reads frames and runs Programs on the host.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include <endian.h>

#include "filters/compiler.hpp"
#include "filters/program.hpp"

namespace weir::filters {

/// A 32-bit value, or `absent`.
using Value = std::uint64_t;
inline constexpr Value absent = Value{1} << 32;

class FrameReader {
public:
    explicit FrameReader(const FrameView& frame)
        : properties_{frame.length, frame.outbound, frame.ifindex} {
        const std::span bytes(frame.data, frame.captured);
        views_ = {bytes.subspan(std::min(frame.tag_bytes, frame.captured)), bytes};
    }

    [[nodiscard]] std::uint32_t property(std::uint32_t number) const { return properties_[number]; }

    /// An absent index gives an absent value, since no frame is that long.
    [[nodiscard]] Value load(const Access& access, Value index) const {
        const auto bytes = views_[static_cast<std::size_t>(access.view)];
        const std::uint64_t end = index + access.offset + access.size;
        if (end > bytes.size())
            return absent;
        const std::uint8_t* at = bytes.data() + (end - access.size);
        if (access.size == 1)
            return *at;
        return access.size == 2 ? be16toh(unaligned<std::uint16_t>(at))
                                : be32toh(unaligned<std::uint32_t>(at));
    }

private:
    template <typename Word>
    static Word unaligned(const std::uint8_t* at) {
        Word word{};
        std::memcpy(&word, at, sizeof word);
        return word;
    }

    std::array<std::uint32_t, 3> properties_;
    std::array<std::span<const std::uint8_t>, 2> views_;
};

bool interpret(const Program& program, const FrameReader& frame);

} // namespace weir::filters
