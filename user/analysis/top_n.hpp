#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace weir::analysis {

template <typename Entry>
struct Top {
    std::uint64_t count = 0; ///< Of all that were offered.
    std::vector<Entry> entries;
};

/// Picks the least entries of those offered in any order, in linear time and without holding all.
template <typename Entry>
class TopN {
public:
    explicit TopN(std::size_t limit) : limit_(limit) {}

    void offer(const Entry& entry) {
        ++top_.count;
        if (cutoff_ && !(entry < *cutoff_))
            return;
        top_.entries.push_back(entry);
        if (top_.entries.size() / 2 > limit_)
            cut();
    }

    [[nodiscard]] Top<Entry> finish() {
        if (top_.entries.size() > limit_)
            cut();
        std::sort(top_.entries.begin(), top_.entries.end());
        return std::move(top_);
    }

private:
    void cut() {
        std::vector<Entry>& entries = top_.entries;
        const auto first_out = entries.begin() + static_cast<std::ptrdiff_t>(limit_);
        std::nth_element(entries.begin(), first_out, entries.end());
        cutoff_ = *first_out;
        entries.erase(first_out, entries.end());
    }

    std::size_t limit_;
    std::optional<Entry> cutoff_;
    Top<Entry> top_;
};

} // namespace weir::analysis
