// Counts trees that tell so many classes apart that no grid could hold their combinations.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "filters/table/group.hpp"

namespace weir::filters {

/// A row of a SparseTrie. It leads to a row of the next level, or from the last level to a cell.
struct SparseRow {
    std::uint32_t usual = 0;                           ///< Where most classes lead.
    std::map<std::uint32_t, std::uint32_t> exceptions; ///< Where the other classes lead.

    bool operator<(const SparseRow& other) const {
        return std::tie(usual, exceptions) < std::tie(other.usual, other.exceptions);
    }
};

/// Finds a counter by the classes of some fields, one after another.
struct SparseTrie {
    struct Level {
        TermId field = 0;
        std::uint32_t classes = 0; ///< How many the field has.
        std::vector<SparseRow> rows;

        /// Whether each row gets an entry for each class. That saves a frame a branch, which for a
        /// first row or for a field such as the protocol would often be mispredicted.
        [[nodiscard]] bool is_dense() const {
            constexpr std::uint32_t few_classes = 16;
            return rows.size() == 1 || classes <= few_classes;
        }
    };

    std::vector<Level> levels; ///< The first has one row. Without any, there is one cell.
    Cells cells;

    /// The number of table entries that this trie needs.
    [[nodiscard]] std::size_t entries() const {
        std::size_t sum = 0;
        for (const Level& level : levels)
            for (const SparseRow& row : level.rows)
                sum += 1 + (level.is_dense() ? level.classes : row.exceptions.size());
        return sum;
    }
};

/// A frame counts once in each of the tries.
struct Cascade {
    Classes classes;
    std::vector<SparseTrie> tries;
};

/// Takes out the members that would make the group's cascade large, and returns them. They are few
/// or alike, so they fit a grid or a cascade of their own. It never takes all.
std::vector<Member> take_broad_members(Group& group, const Forest& forest);

/// Throws TooComplex.
Cascade cascade_of(const Group& group, Forest& forest);

} // namespace weir::filters
