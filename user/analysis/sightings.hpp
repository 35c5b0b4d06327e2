#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace weir::analysis {

/// Counts how often each host was seen. Most of a flood's hosts come only once, so a host gets just
/// four bytes: a part of its hash, and the count.
class Sightings {
public:
    static constexpr unsigned most = 255;

    explicit Sightings(std::size_t hosts) : slots_(std::bit_ceil(hosts + hosts / 4 + 1)) {}

    /// Takes a host's hash or its place.
    void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask()]); }

    /// Returns where the host's count is kept.
    std::uint32_t add(std::uint64_t hash, unsigned times = 1) {
        const std::uint32_t tag = static_cast<std::uint32_t>(hash >> 32) & ~most;
        std::size_t at = hash & mask();
        while (slots_[at] != 0 && (slots_[at] & ~most) != tag)
            at = (at + 1) & mask();
        const unsigned before = count(at);
        const unsigned after = std::min(before + times, most);
        slots_[at] = tag | after;
        --hosts_seen_[before];
        ++hosts_seen_[after];
        return at;
    }

    [[nodiscard]] unsigned count(std::uint32_t place) const { return slots_[place] & most; }

    /// The lowest count, from `least` up, that no more than `hosts` have reached; or else `most`.
    [[nodiscard]] unsigned threshold_for(std::size_t hosts, unsigned least) const {
        std::size_t passing = hosts_seen_[most];
        unsigned threshold = most;
        while (threshold > least && (passing += hosts_seen_[threshold - 1]) <= hosts)
            --threshold;
        return threshold;
    }

private:
    [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

    std::vector<std::uint32_t> slots_;
    std::array<std::uint32_t, most + 1> hosts_seen_{}; ///< By count; the first means nothing.
};

} // namespace weir::analysis
