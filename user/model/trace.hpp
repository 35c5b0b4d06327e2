// One sample's trace, as user space gets it. bpf/trace.h says how its packets are chosen.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "bpf/trace_log.h"
#include "user/common/time.hpp"

namespace weir {

struct TracedPacket : trace_record {
    /// Its conversation used up its quota, so the trace lacks that one's last packets.
    bool is_cut = false;

    [[nodiscard]] Time at() const { return Time(Duration(time)); }
    [[nodiscard]] std::uint8_t tcp_flags() const { return transport[13]; }
    [[nodiscard]] std::uint32_t sequence() const { return load_be32(transport + 4); }
    [[nodiscard]] std::uint32_t acknowledged() const { return load_be32(transport + 8); }
    [[nodiscard]] std::uint16_t window() const { return load_be16(transport + 14); }
    /// Whether it is TCP, and has all of the fields above.
    [[nodiscard]] bool is_segment() const { return key.proto == PROTO_TCP && size >= 16; }
};

/// A SYN or SYN+ACK that was not traced, but whose sequence number, plus one, appears in the first
/// traced packet of its connection.
struct Stamp {
    std::uint64_t tag = 0; ///< See stamp_tag().
    Time time;

    auto operator<=>(const Stamp&) const = default;
};

struct Trace {
    /// In the order of their times. Live, those are by the kernel's monotonic clock.
    std::vector<TracedPacket> packets;
    std::vector<Stamp> stamps; ///< Sorted.
    /// As they were at the sample's end. Each conversation that passes them is in `packets`.
    std::array<trace_masks, WHOLE_LINK + 1> masks{};
    std::uint64_t seed = 0; ///< A trace with another seed chooses other conversations.
    bool is_full = false;   ///< The log filled, so every conversation may lack its last packets.

    /// How many conversations this one stands for in a class, or 0 if it is not traced there.
    [[nodiscard]] std::uint32_t weight_of(const trace_id& id, trace_class kind) const {
        const std::uint32_t mask = class_mask(joint_masks(masks.data(), &id), kind);
        return (id.hash & mask) == 0 ? mask + 1 : 0;
    }
};

} // namespace weir
