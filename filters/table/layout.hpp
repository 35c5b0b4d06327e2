// Builds tables, and places them in one block of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "filters/plan/plan.hpp"
#include "filters/table/cascade.hpp"

namespace weir::filters {

class Layout {
public:
    explicit Layout(std::vector<std::uint8_t>& memory) : memory_(memory) {}

    /// Builds tables that map the field's value to its edge's `to`, which is at most 65535.
    Lookup of_field(const Terms& terms, TermId field, std::span<const Edge> edges);

    /// Builds a table that maps the key to entries[key].
    Lookup of_key(Key key, std::span<const std::uint16_t> entries);

    /// Builds the table of a trie, and leaves the steps for the caller to fill in.
    SparseLookup of_trie(const SparseTrie& trie);

    std::uint32_t add_marks(std::span<const std::uint64_t> marks);

private:
    Lookup of_load(Access access, std::span<const Edge> edges);
    Level add_level(Key key, std::span<const std::uint16_t> entries, std::uint32_t rows);

    /// Returns the offset. The memory goes on for `reach` bytes from there, whatever they hold.
    std::uint32_t add(std::vector<std::uint8_t> table, std::size_t reach);

    std::vector<std::uint8_t>& memory_;
    std::map<std::vector<std::uint8_t>, std::uint32_t> offsets_;
    std::size_t near_used_ = 0;
    std::size_t far_used_ = 0;
};

} // namespace weir::filters
