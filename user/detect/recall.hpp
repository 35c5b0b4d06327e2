#pragma once

#include <array>
#include <vector>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// A word for each of very many keys, which are known only by their hashes. A lookup costs one
/// cache line, and a full line forgets the key that was used least recently.
class Recall {
public:
    Recall(Second lifetime, std::size_t most_lines)
        : lifetime_(lifetime), most_lines_(most_lines) {}

    void set_time(Second now) { now_ = now; }

    /// Grows until so many keys fill at most a sixth of it.
    void reserve(std::size_t keys) {
        while (lines_.size() < most_lines_ && lines_.size() * ways < 6 * keys)
            double_lines();
    }

    void prefetch(std::uint32_t hash) const { __builtin_prefetch(&lines_[line_of(hash)]); }

    /// Null if the key is forgotten.
    [[nodiscard]] std::uint32_t* find(std::uint32_t hash) {
        Line& line = lines_[line_of(hash)];
        const std::size_t way = line.way_of(hash);
        return way < ways && line.expiry[way] > now_ ? &line.words[way] : nullptr;
    }

    /// The key's word, which is 0 at first, with a new lease of life. Other words may move.
    std::uint32_t& touch(std::uint32_t hash) {
        Line& line = lines_[line_of(hash)];
        std::size_t way = line.way_of(hash);
        if (way == ways || line.expiry[way] <= now_) {
            if (way == ways)
                way = std::ranges::min_element(line.expiry) - line.expiry.begin();
            // A key of this very second is about to be asked for.
            if (line.expiry[way] == now_ + lifetime_ && lines_.size() < most_lines_) {
                double_lines();
                return touch(hash);
            }
            line.hashes[way] = hash;
            line.words[way] = 0;
        }
        line.expiry[way] = now_ + lifetime_;
        return line.words[way];
    }

private:
    static constexpr std::size_t ways = 5;
    static constexpr std::size_t least_lines = 4096;

    struct alignas(64) Line {
        std::array<std::uint32_t, ways> hashes{}, expiry{}, words{};

        [[nodiscard]] std::size_t way_of(std::uint32_t hash) const {
            std::size_t found = ways;
            for (std::size_t way = 0; way < ways; ++way) // No early exit to mispredict.
                found = hashes[way] == hash ? way : found;
            return found;
        }
    };

    [[nodiscard]] std::size_t line_of(std::uint32_t hash) const {
        return hash & (lines_.size() - 1);
    }

    /// Each line becomes two copies, of which each frees the ways that are now the other's.
    void double_lines() {
        const std::size_t half = lines_.size();
        lines_.resize(2 * half);
        std::copy_n(lines_.data(), half, lines_.data() + half);
        for (std::size_t at = 0; at < lines_.size(); ++at)
            for (std::size_t way = 0; way < ways; ++way)
                if (line_of(lines_[at].hashes[way]) != at)
                    lines_[at].expiry[way] = 0;
    }

    Second lifetime_, now_ = 0;
    std::size_t most_lines_;
    std::vector<Line> lines_{least_lines};
};

} // namespace weir::detect
