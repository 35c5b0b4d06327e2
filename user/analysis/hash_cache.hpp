#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "user/common/machine.hpp"

namespace weir::analysis {

/// A set-associative cache with four bytes for each key, of which it stores only a hash. A lookup
/// costs one cache line, and a full line forgets the key that was used least recently.
template <typename Word = std::uint32_t>
class HashCache {
public:
    using Second = std::uint32_t;

    HashCache(std::uint16_t lifetime, std::size_t most_lines)
        : lifetime_(lifetime), most_lines_(most_lines) {}

    void set_time(Second now) { now_ = now; }

    /// Grows until so many keys fill at most a sixth of it.
    void reserve(std::size_t keys) {
        while (lines_.size() < most_lines_ && lines_.size() * ways < 6 * keys)
            double_lines();
    }

    void prefetch(std::uint64_t hash) const { __builtin_prefetch(&lines_[line_of(hash)]); }

    /// Null if the key is forgotten.
    [[nodiscard]] Word* find(std::uint64_t hash) {
        Line& line = lines_[line_of(hash)];
        const std::size_t way = line.way_of(hash);
        return way < ways && line.time + line.keys[way].life > now_ ? &line.words[way] : nullptr;
    }

    struct Touched {
        Word& word;
        Second idle; ///< Since the key was last touched; the whole lifetime if it is new.
    };

    /// Finds or adds the key, and renews its lifetime. A new key's word is 0. Other words may move.
    Touched touch(std::uint64_t hash) {
        Line& line = lines_[line_of(hash)];
        line.age_to(now_);
        std::size_t way = line.way_of(hash);
        if (way == ways || line.keys[way].life == 0) {
            if (way == ways)
                way = std::ranges::min_element(line.keys, {}, [](Key key) { return key.life; }) -
                      line.keys.begin();
            // If even the oldest key is from this second it is still needed, so the cache grows.
            if (line.keys[way].life == lifetime_ && lines_.size() < most_lines_) {
                double_lines();
                return touch(hash);
            }
            line.words[way] = {};
            line.keys[way].life = 0;
        }
        const Second idle = lifetime_ - line.keys[way].life;
        line.keys[way] = {hash & hash_mask, lifetime_};
        return {line.words[way], idle};
    }

private:
    static constexpr std::size_t ways = 5;
    static constexpr std::size_t least_lines = 4096;
    /// With 32 bits, dozens of a flood's flows each second would be taken for answers to others.
    static constexpr std::uint64_t hash_bits = 48, hash_mask = (1ULL << hash_bits) - 1;

    struct Key {
        std::uint64_t hash : hash_bits;
        std::uint64_t life : 16; ///< In seconds, from the line's time.
    };

    struct alignas(64) Line {
        std::array<Key, ways> keys{};
        std::array<Word, ways> words{};
        Second time = 0;

        [[nodiscard]] std::size_t way_of(std::uint64_t hash) const {
            std::size_t found = ways;
            for (std::size_t way = 0; way < ways; ++way) // No early exit to mispredict.
                found = keys[way].hash == (hash & hash_mask) ? way : found;
            return found;
        }

        void age_to(Second now) {
            const Second age = now - std::exchange(time, now);
            for (Key& key : keys)
                key.life -= std::min<Second>(key.life, age);
        }
    };
    static_assert(sizeof(Line) == 64);

    [[nodiscard]] std::size_t line_of(std::uint64_t hash) const {
        return hash & (lines_.size() - 1);
    }

    /// Copies every line, and then frees in each copy the keys that belong in the other.
    void double_lines() {
        const std::size_t half = lines_.size();
        reserve_table(lines_, 2 * half);
        lines_.resize(2 * half);
        std::copy_n(lines_.data(), half, lines_.data() + half);
        for (std::size_t at = 0; at < lines_.size(); ++at)
            for (std::size_t way = 0; way < ways; ++way)
                if (line_of(lines_[at].keys[way].hash) != at)
                    lines_[at].keys[way].life = 0;
    }

    std::uint16_t lifetime_;
    Second now_ = 0;
    std::size_t most_lines_;
    std::vector<Line> lines_{least_lines};
};

} // namespace weir::analysis
