#include "user/services/segment.hpp"

#include <algorithm>
#include <span>

#include <netinet/tcp.h>

#include "bpf/sketch.h"

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// A switch sends its copies within microseconds. A router, which lowers the TTL, may queue the
/// packet in between, and no sender's timer repeats a segment sooner than after 200 ms.
constexpr Duration switched_copy = 5ms, routed_copy = 150ms;
/// A sender needs a round trip to learn of a loss, and none is shorter than this.
constexpr Duration least_rtt = 20us;

constexpr std::uint32_t sack_block_size = 8;

/// The first SACK block reports a duplicate if it lies below the acknowledgement number or inside
/// the second block (RFC 2883).
Range duplicate_in(std::span<const std::uint8_t> blocks, std::uint32_t acknowledged) {
    const auto block = [&](std::size_t at) {
        return Range{load_be32(&blocks[at]), load_be32(&blocks[at + 4])};
    };
    const Range first = block(0);
    const bool is_in_second =
        blocks.size() / sack_block_size > 1 && block(sack_block_size).overlap(first) > 0;
    return distance(first.to, acknowledged) >= 0 || is_in_second ? first : Range{};
}

} // namespace

Segment::Segment(const TracedPacket& traced)
    : packet(traced), time(traced.at()), size(traced.payload),
      ip_id(traced.key.family == FLOW_IPV4 ? load_be16(traced.ip + 4) : 0) {
    const std::uint32_t header = std::max((traced.transport[12] >> 4) * 4, TCP_HEADER);
    options = header - TCP_HEADER;
    const std::uint32_t end = std::min<std::uint32_t>(header, traced.size);
    for (std::uint32_t at = TCP_HEADER; at + 2 <= end;) {
        const std::uint8_t* option = traced.transport + at;
        const std::uint32_t length = option[0] == TCPOPT_NOP ? 1 : option[1];
        if (option[0] == TCPOPT_EOL || length == 0 || at + length > end)
            return;
        if (option[0] == TCPOPT_MAXSEG && length == TCPOLEN_MAXSEG)
            mss = load_be16(option + 2);
        if (option[0] == TCPOPT_TIMESTAMP && length == TCPOLEN_TIMESTAMP) {
            timestamp = load_be32(option + 2);
            echo = load_be32(option + 6);
        }
        if (option[0] == TCPOPT_SACK && length >= 2 + sack_block_size)
            duplicate = duplicate_in({option + 2, length - 2}, traced.acknowledged());
        at += length;
    }
}

Copies::Verdict Copies::add(const Segment& segment, Duration rtt) {
    const TracedPacket& packet = segment.packet;
    const auto pair = [](std::uint64_t high, std::uint32_t low) { return high << 32 | low; };
    // In a burst of D-SACKs, the segments may differ only in the range that each reports.
    const std::uint64_t hash =
        mix64(mix64(mix64(pair(packet.id.hash,
                               load_raw32(packet.transport + 12) + segment.duplicate.to)) +
                    pair(packet.sequence(), packet.acknowledged())) +
              pair(segment.timestamp, segment.size << 16 ^ segment.ip_id));
    const Seen now{segment.time, static_cast<std::uint32_t>(hash >> 32),
                   packet.ip[packet.key.family == FLOW_IPV4 ? 8 : 7]};

    // Which way is the oldest cannot be predicted, so this finds it without branches.
    Set& set = recent_[hash % sets];
    std::size_t way = 0;
    for (std::size_t other = 1; other < set.size(); ++other)
        way += (other - way) * static_cast<std::size_t>(set[other].time < set[way].time);
    auto* const same = std::ranges::find(set, now.fingerprint, &Seen::fingerprint);
    Seen& before = same != set.end() ? *same : set[way];
    const bool was_routed = now.ttl != before.ttl;
    const Duration gap = now.time - before.time;
    if (before.fingerprint != now.fingerprint || gap > (was_routed ? routed_copy : switched_copy)) {
        before = now;
        return Verdict::original;
    }
    const bool is_too_soon = 2 * gap < std::max(rtt, least_rtt);
    return was_routed || segment.ip_id != 0 || is_too_soon ? Verdict::copy : Verdict::alike;
}

} // namespace weir::services
