#pragma once

#include <algorithm>

#include "user/model/trace.hpp"

namespace weir::services {

/// How far `later` lies after `earlier`, for numbers that wrap.
inline std::int32_t distance(std::uint32_t earlier, std::uint32_t later) {
    return static_cast<std::int32_t>(later - earlier);
}

/// The sequence numbers from `from` up to, but without, `to`.
struct Range {
    std::uint32_t from = 0, to = 0;

    [[nodiscard]] std::uint32_t size() const { return to - from; }
    /// How many numbers lie in both.
    [[nodiscard]] std::uint32_t overlap(Range other) const {
        const std::int64_t begin = distance(from, other.from), end = distance(from, other.to);
        return std::max<std::int64_t>(
            std::min<std::int64_t>(end, size()) - std::max<std::int64_t>(begin, 0), 0);
    }
};

/// A traced TCP packet, with its options read.
struct Segment {
    /// `traced.is_segment()` must hold.
    explicit Segment(const TracedPacket& traced);

    const TracedPacket& packet;
    Time time;
    std::uint32_t size;                    ///< Of its data.
    std::uint32_t options = 0;             ///< Their size.
    std::uint32_t timestamp = 0, echo = 0; ///< 0 without that option.
    Range duplicate;       ///< What it reports as received twice (D-SACK, RFC 2883). Usually empty.
    std::uint16_t mss = 0; ///< 0 without that option.
    std::uint16_t ip_id = 0; ///< 0 in IPv6.

    [[nodiscard]] bool has(unsigned flags) const { return (packet.tcp_flags() & flags) != 0; }
    /// The number of its first byte of data. A SYN takes up the number before that.
    [[nodiscard]] std::uint32_t first() const {
        return packet.sequence() + (has(FLAG_SYN) ? 1 : 0);
    }
    [[nodiscard]] std::uint32_t end() const { return first() + size + (has(FLAG_FIN) ? 1 : 0); }
};

/// Recognises the second copy of a packet. A mirror makes one if it watches two ports that the
/// packet passes.
class Copies {
public:
    /// A sender can repeat a segment bit for bit, unless it numbers its IP packets. So a segment
    /// that is only `alike` may be either a copy or a retransmission.
    enum class Verdict { original, alike, copy };

    /// `rtt` is zero if it is not known.
    Verdict add(const Segment& segment, Duration rtt);

private:
    struct Seen {
        Time time;
        std::uint32_t fingerprint = 0;
        std::uint8_t ttl = 0;
    };

    /// A packet replaces the oldest of its set. So it outlasts the few thousand that a router's
    /// queue can put between it and its copy.
    struct alignas(64) Set : std::array<Seen, 4> {};
    static constexpr std::size_t sets = 1 << 12;

    std::vector<Set> recent_ = std::vector<Set>(sets);
};

} // namespace weir::services
