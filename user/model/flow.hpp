#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "bpf/slot.h"
#include "user/common/address.hpp"

inline bool operator==(const flow_key& left, const flow_key& right) {
    // In words, since clang would call memcmp for this size.
    const auto one = std::bit_cast<std::array<std::uint64_t, 5>>(left);
    const auto other = std::bit_cast<std::array<std::uint64_t, 5>>(right);
    return ((one[0] ^ other[0]) | (one[1] ^ other[1]) | (one[2] ^ other[2]) | (one[3] ^ other[3]) |
            (one[4] ^ other[4])) == 0;
}

inline flow_tally& operator+=(flow_tally& sum, const flow_tally& more) {
    sum.packets += more.packets;
    sum.bytes += more.bytes;
    sum.syn += more.syn;
    sum.synack += more.synack;
    sum.fin += more.fin;
    sum.rst += more.rst;
    sum.seen |= more.seen;
    sum.l3_bytes += more.l3_bytes;
    return sum;
}

namespace weir {

inline flow_key reversed(flow_key key) {
    std::swap(key.src, key.dst);
    std::swap(key.sport, key.dport);
    return key;
}

/// What a flow's sender is to its conversation.
enum class EndRole : std::uint8_t { unknown = 0, client = 1, server = 2 };

struct Flow {
    flow_key key{};
    flow_tally tally{};

    static Flow of(const slot& packed, bool wide) {
        Flow flow;
        unpack_slot(&packed, wide, &flow.key, &flow.tally);
        return flow;
    }

    [[nodiscard]] bool is_ip() const { return key.family != FLOW_ARP; }
    [[nodiscard]] int version() const { return key.family == FLOW_IPV6 ? 6 : 4; }
    [[nodiscard]] Address source() const { return Address::from_bytes(version(), key.src); }
    [[nodiscard]] Address destination() const { return Address::from_bytes(version(), key.dst); }
    [[nodiscard]] counter traffic() const { return {tally.packets, tally.bytes}; }

    // The kernel uses only the low half of `tally.seen`, so detect::Conversations puts the role in
    // the high half. It then goes wherever the flow goes, and a sum of flows keeps it.
    [[nodiscard]] unsigned seen() const { return static_cast<std::uint32_t>(tally.seen); }
    void add_role(EndRole role) { tally.seen |= static_cast<std::uint64_t>(role) << 32; }
    /// In a sum, a sender that has had both roles counts as a client.
    [[nodiscard]] EndRole role() const {
        const std::uint64_t roles = tally.seen >> 32;
        return (roles & 1) != 0 ? EndRole::client : roles != 0 ? EndRole::server : EndRole::unknown;
    }
};

} // namespace weir
