// What the tables are keyed by. Whoever sends the packets chooses the keys, so hashes are seeded.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <tuple>

#include <endian.h>

#include "bpf/summary.h"
#include "user/analysis/flat_table.hpp"
#include "user/model/attack.hpp"
#include "user/model/flow.hpp"
#include "user/model/process.hpp"

namespace weir::analysis {

extern const std::array<std::uint64_t, 4> hash_seeds;

/// Multiplies, and folds the halves of the product together.
inline std::uint64_t blend(std::uint64_t left, std::uint64_t right) {
#ifdef __SIZEOF_INT128__
    const __uint128_t product = __uint128_t{left} * right;
    return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
#else
    return mix64(left + mix64(right));
#endif
}

inline std::uint64_t scramble(std::uint64_t value) {
    return mix64(value ^ hash_seeds[3]);
}

/// An Address in whole words, and in the same order.
struct HostKey {
    std::uint64_t version = 4, high = 0, low = 0;

    static HostKey of(unsigned family, const void* address) {
        std::array<std::uint64_t, 2> words{};
        std::memcpy(words.data(), address, sizeof words);
        return {family == FLOW_IPV6 ? 6U : 4U, be64toh(words[0]), be64toh(words[1])};
    }
    static HostKey of(const Address& host) { return of(host.version, host.bytes.data()); }
    static HostKey source(const Flow& flow) { return of(flow.key.family, flow.key.src); }
    static HostKey destination(const Flow& flow) { return of(flow.key.family, flow.key.dst); }

    [[nodiscard]] Address address() const {
        const std::array<std::uint64_t, 2> words{htobe64(high), htobe64(low)};
        return Address::from_bytes(static_cast<int>(version), words.data());
    }

    [[nodiscard]] std::uint64_t hash() const {
        return scramble(blend(high ^ hash_seeds[0], low ^ hash_seeds[1]));
    }

    auto operator<=>(const HostKey&) const = default;
};

inline HostKey source_of(const WeightedFlow& flow) {
    return HostKey::of(flow.key.family, flow.key.src);
}

inline HostKey destination_of(const WeightedFlow& flow) {
    return HostKey::of(flow.key.family, flow.key.dst);
}

/// Settles ties between flows, so that a report never depends on the order of a hash table.
inline auto in_order(const flow_key& key) {
    return std::tuple(HostKey::of(key.family, key.src), HostKey::of(key.family, key.dst), key.proto,
                      key.sport, key.dport);
}

/// A flow and its reply have the same hash, and opposite sides.
struct ConversationId {
    std::uint64_t hash : 63 = 0, side : 1 = 0;

    static ConversationId of(const flow_key& key) {
        const auto words = std::bit_cast<std::array<std::uint64_t, 5>>(key);
        // ARP and pings have a type in place of ports, and their answers have another type.
        const bool has_ports =
            flow_has_ports(&key) || (key.family != FLOW_ARP && flow_message(&key) != MESSAGE_PING &&
                                     flow_message(&key) != MESSAGE_PONG);
        const auto end = [&](std::size_t first, std::uint64_t port) {
            const std::uint64_t host =
                blend(words[first] ^ hash_seeds[0], words[first + 1] ^ hash_seeds[1]);
            return blend(host + (has_ports ? port : 0), hash_seeds[2]);
        };
        const std::uint64_t from = end(0, key.sport), to = end(2, key.dport);
        return {scramble(from + to + key.proto) >> 1, from < to ? 1U : 0U};
    }
};

inline std::uint8_t protocol_of(std::uint32_t port_id) {
    return port_id >> 16;
}

inline std::uint16_t number_of(std::uint32_t port_id) {
    return port_id & 0xffff;
}

inline std::uint64_t hash_of_text(std::string_view text) {
    std::uint64_t hash = text.size();
    for (std::uint64_t word = 0; !text.empty(); word = 0) {
        text.remove_prefix(text.copy(reinterpret_cast<char*>(&word), sizeof word));
        hash = blend(hash ^ hash_seeds[0], word ^ hash_seeds[1]);
    }
    return scramble(hash);
}

template <typename Key>
std::uint32_t hash_of_key(const Key& key) {
    if constexpr (std::is_integral_v<Key>)
        return scramble(key);
    else if constexpr (std::is_same_v<Key, std::string>)
        return hash_of_text(key);
    else if constexpr (std::is_same_v<Key, Process>)
        return hash_of_text(key.name) + scramble(key.pid);
    else
        return key.hash();
}

inline std::uint32_t hash_of_key(const flow_key& flow) {
    const auto words = std::bit_cast<std::array<std::uint64_t, 5>>(flow);
    const std::uint64_t source = blend(words[0] ^ hash_seeds[0], words[1] ^ hash_seeds[1]);
    const std::uint64_t destination = blend(words[2] ^ hash_seeds[1], words[3] ^ hash_seeds[2]);
    return scramble(blend(source ^ words[4], destination ^ hash_seeds[0]));
}

/// For a table of structs whose first member, `member`, is their key.
template <typename K, typename E, K E::*member>
struct MemberTraits {
    using Key = K;
    using Entry = E;
    static std::uint32_t hash(const Key& key) { return hash_of_key(key); }
    static const Key& key(const Entry& entry) { return entry.*member; }
    static Entry blank(const Key& key) { return {key}; }
};

template <typename K, typename V>
struct MapTraits {
    using Key = K;
    using Entry = std::pair<K, V>;
    static std::uint32_t hash(const Key& key) { return hash_of_key(key); }
    static const Key& key(const Entry& entry) { return entry.first; }
    static Entry blank(const Key& key) { return {key, V{}}; }
};

/// For a table that only numbers its keys.
template <typename T>
struct SetTraits {
    using Key = T;
    using Entry = T;
    static std::uint32_t hash(const Key& key) { return hash_of_key(key); }
    static const Key& key(const Entry& entry) { return entry; }
    static Entry blank(const Key& key) { return key; }
};

template <typename Key, typename Entry, Key Entry::*member>
using TableOf = FlatTable<MemberTraits<Key, Entry, member>>;
template <typename Key, typename Value = std::uint64_t>
using Map = FlatTable<MapTraits<Key, Value>>;

using SiteTable = FlatTable<SetTraits<std::string>>;
using ProcessTable = FlatTable<SetTraits<Process>>;
using HostTable = FlatTable<SetTraits<HostKey>>;
using FlowTable = TableOf<flow_key, Flow, &Flow::key>;

/// The entries by falling value, and then by key.
template <typename Key>
std::vector<std::pair<Key, std::uint64_t>> ranked(const Map<Key>& amounts, std::size_t most) {
    std::vector<std::pair<Key, std::uint64_t>> top(std::min(most, amounts.size()));
    std::ranges::partial_sort_copy(amounts.entries(), top, [](const auto& left, const auto& right) {
        return std::tie(right.second, left.first) < std::tie(left.second, right.first);
    });
    return top;
}

} // namespace weir::analysis
