// A *shortcut* counts a frame of a common shape without searching. Tables turn each field into its
// *class*, a set of values that no rule tells apart, and the classes index a *grid* of counters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "filters/front/program.hpp"

namespace weir::filters {

/// The tables reach this far into a property. A frame with a larger one is not of the shape.
inline constexpr std::uint32_t max_tabled_property = 0xffff;

inline constexpr std::size_t max_kept_classes = 28;

/// One or two bytes that index a table. They are read as they lie in memory, with no swap.
struct Key {
    enum class Origin : std::uint8_t {
        bytes,    ///< Those of the access.
        property, ///< The property whose number is the offset.
        kept,     ///< The kept class whose number is the offset.
    };

    Origin origin = Origin::bytes;
    Access access;

    bool operator==(const Key&) const = default;
};

/// A table of rows. The level before picks the row, and the key an entry of it.
struct Level {
    Key key;
    std::uint32_t table = 0; ///< Its offset in Plan::tables.
    std::uint32_t rows = 1;
    std::uint8_t entry_size = 1;

    bool operator==(const Level&) const = default;
};

/// A trie of fixed depth. Rows below the first level have 256 entries. Without levels it gives 0.
using Lookup = std::vector<Level>;

/// A condition: the bytes of the access, under the mask, have this value.
struct Fact {
    Access access;
    std::uint32_t mask = 0;
    std::uint32_t value = 0;
};

/// A condition: the bytes `index` beyond the access are absent, or have none of these values.
struct Exclusion {
    Lookup index;
    Access access;
    std::vector<std::uint32_t> values;
};

/// The rows of a sparse trie lie interleaved in one table. A row that begins at entry R has its
/// *head* there, which says where most classes lead. If the kept class K leads elsewhere, the row
/// owns entry R + K too. No kept class is 0.
struct SparseEntry {
    /// Where the row that owns this entry begins. A head has a *hint* here instead: bit K % 32 is
    /// set if the row owns entry R + K. The top bit is always set, so no hint equals an owner.
    std::uint32_t owner = max_word;
    std::uint32_t next = 0; ///< Where the next row begins; at the last level, the result.
};

/// A way down a sparse trie; see cascade.cpp.
struct SparseLookup {
    struct Step {
        std::uint32_t kept = 0; ///< The number of the kept class.
        bool is_dense = false;  ///< Each row of this level owns the entries of all classes.
    };

    std::vector<Step> steps;
    std::uint32_t table = 0; ///< Its offset in Plan::tables.
    std::uint32_t first_row = 0;
    std::uint32_t row_mask = 0; ///< It covers the beginning of every row.
};

/// index = index * scale + the result of the look-up
struct Digit {
    std::uint32_t scale = 1;
    Lookup lookup;
};

/// Counters with an index in mixed radix, which has a digit for the class of each field. Where that
/// would make too many, a sparse trie gives the index instead.
struct Grid {
    std::vector<Digit> digits;
    SparseLookup trie;
    std::uint32_t first_slot = 0;
    std::uint32_t slots = 0;
    std::optional<std::uint32_t> marks; ///< A table with 64 bits to add for each index.
};

/// If the frame meets every condition, it counts once in each grid and no more sections run.
/// The members are in the order of their use.
struct Shortcut {
    std::array<std::uint32_t, 2> captured{}; ///< At least this many bytes, in each view.
    std::vector<Fact> facts;
    std::vector<Property> properties; ///< At most max_tabled_property.
    std::vector<Exclusion> exclusions;
    std::vector<Lookup> kept; ///< The classes of fields that serve more than one look-up.
    std::vector<Grid> grids;
};

} // namespace weir::filters
