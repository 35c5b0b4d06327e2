#include "user/common/suggest.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <numeric>
#include <utility>

namespace weir {
namespace {

/// Levenshtein's distance, whatever the case.
std::size_t edit_distance(std::string_view left, std::string_view right) {
    std::vector<std::size_t> row(right.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const unsigned char letter : left) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 0; i < right.size(); ++i) {
            const bool same =
                std::tolower(letter) == std::tolower(static_cast<unsigned char>(right[i]));
            const std::size_t best =
                std::min({row[i] + 1, row[i + 1] + 1, diagonal + (same ? 0 : 1)});
            diagonal = std::exchange(row[i + 1], best);
        }
    }
    return row.back();
}

} // namespace

std::string nearest_word(std::string_view word, const std::vector<std::string>& known) {
    constexpr std::size_t longest_compared = 64;
    word = word.substr(0, longest_compared);

    std::string nearest;
    std::pair least{std::numeric_limits<std::size_t>::max(), std::size_t{0}};
    for (const std::string& candidate : known) {
        const std::size_t distance = edit_distance(word, candidate);
        // A part of a word is as good a guess as one slip of the finger.
        const bool is_part = word.size() > 2 && candidate.find(word) != std::string::npos;
        if (const std::pair rank{is_part ? 1 : distance, distance}; rank < least) {
            least = rank;
            nearest = candidate;
        }
    }
    return nearest;
}

std::string alternatives(const std::vector<std::string>& words) {
    std::string text;
    for (std::size_t i = 0; i < words.size(); ++i) {
        if (i > 0)
            text += i + 1 == words.size() ? " or " : ", ";
        text += words[i];
    }
    return text;
}

} // namespace weir
