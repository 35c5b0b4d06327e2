#include "filters/table/layout.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <endian.h>

#include "filters/table/forest.hpp"
#include "filters/table/partition.hpp"

namespace weir::filters {
namespace {

constexpr std::size_t row_entries = 256;
constexpr std::size_t line_size = 64;

/// A table that starts up to here is within the 16-bit offset of a load instruction.
constexpr std::size_t near_size = 32768 - line_size;

using Entries = std::vector<std::uint16_t>;

/// Indexed by two bytes in network order, rather than by their value.
Entries in_network_order(const Entries& by_value) {
    Entries swapped(by_value.size());
    for (std::size_t value = 0; value < by_value.size(); ++value)
        swapped[htobe16(static_cast<std::uint16_t>(value))] = by_value[value];
    return swapped;
}

/// A load's first two bytes, and then one byte a level for as long as the edges need.
class Trie {
public:
    Trie(std::span<const Edge> edges, unsigned size) : edge_(edges.begin()) {
        const unsigned first_bits = std::min(8 * size, 16U);
        unsigned spare_bits = 32;
        for (const Edge& edge : edges)
            spare_bits = std::min<unsigned>(spare_bits, std::countr_one(edge.last));
        for (unsigned shift = 8 * size - first_bits;; shift -= 8) {
            tiers_.push_back({shift});
            if (shift <= spare_bits)
                break;
        }
        tiers_[0].entries = row(0, 0, std::size_t{1} << first_bits);
        if (size > 1)
            tiers_[0].entries = in_network_order(tiers_[0].entries);
    }

    [[nodiscard]] std::size_t depth() const { return tiers_.size(); }
    [[nodiscard]] const Entries& entries(std::size_t level) const { return tiers_[level].entries; }

private:
    struct Tier {
        unsigned shift; ///< An entry stands for 2^shift values.
        Entries entries;
        std::map<Entries, std::uint16_t> rows;
    };

    /// Values are visited in order, so edge_ only moves on.
    Entries row(std::size_t level, std::uint64_t first, std::size_t size) {
        const unsigned shift = tiers_[level].shift;
        Entries entries;
        while (entries.size() < size) {
            const std::uint64_t low = first + (std::uint64_t{entries.size()} << shift);
            while (edge_->last < low)
                ++edge_;
            const std::size_t alike =
                std::min<std::uint64_t>((edge_->last + 1ULL - low) >> shift, size - entries.size());
            const std::uint16_t entry = level + 1 == depth()
                                            ? static_cast<std::uint16_t>(edge_->to)
                                            : intern(level + 1, row(level + 1, low, row_entries));
            entries.insert(entries.end(), std::max<std::size_t>(alike, 1), entry);
        }
        return entries;
    }

    std::uint16_t intern(std::size_t level, const Entries& entries) {
        Tier& tier = tiers_[level];
        const auto [found, added] =
            tier.rows.try_emplace(entries, static_cast<std::uint16_t>(tier.rows.size()));
        if (added)
            tier.entries.insert(tier.entries.end(), entries.begin(), entries.end());
        return found->second;
    }

    std::span<const Edge>::iterator edge_;
    std::vector<Tier> tiers_;
};

/// Packs a trie's rows into one table. Each row goes at the first place after the previous row
/// where all the entries that it needs are free.
class SparseTable {
public:
    explicit SparseTable(const SparseTrie& trie) : levels_(trie.levels), places_(levels_.size()) {}

    /// Adds a row and all below it, and returns where it begins. The rows that most frames take
    /// from there come just before it, so that they share its cache lines.
    std::uint32_t add(std::size_t level, std::uint32_t number) {
        if (level == levels_.size())
            return number;
        if (const auto known = places_[level].find(number); known != places_[level].end())
            return known->second;
        SparseRow row = levels_[level].rows[number];
        for (auto& [named, next] : row.exceptions)
            next = add(level + 1, next);
        row.usual = add(level + 1, row.usual);
        for (std::uint32_t each = 0; levels_[level].is_dense() && each < levels_[level].classes;
             ++each)
            row.exceptions.try_emplace(each, row.usual);
        return places_[level][number] = place(row);
    }

    /// Pads the entries with free ones, so that a row's start plus any class stays inside them.
    std::span<const SparseEntry> finish() {
        entries_.resize(
            start_ + 1 +
            std::ranges::max_element(levels_, {}, &SparseTrie::Level::classes)->classes);
        return entries_;
    }

private:
    std::uint32_t place(const SparseRow& row) {
        while (!is_free(start_) || !std::ranges::all_of(row.exceptions, [&](const auto& exception) {
            return is_free(start_ + 1 + exception.first);
        }))
            ++start_;
        std::uint32_t hint = 1U << 31;
        for (const auto& [named, next] : row.exceptions) {
            put(start_ + 1 + named, {start_, next});
            hint |= 1U << (1 + named) % 32;
        }
        put(start_, {hint, row.usual});
        return start_;
    }

    [[nodiscard]] bool is_free(std::size_t place) const {
        return place >= is_taken_.size() || !is_taken_[place];
    }

    void put(std::size_t place, SparseEntry entry) {
        entries_.resize(std::max(entries_.size(), place + 1));
        is_taken_.resize(entries_.size());
        entries_[place] = entry;
        is_taken_[place] = true;
    }

    const std::vector<SparseTrie::Level>& levels_;
    std::vector<std::map<std::uint32_t, std::uint32_t>> places_; ///< By level and row.
    std::vector<bool> is_taken_;
    std::vector<SparseEntry> entries_;
    std::uint32_t start_ = 0;
};

template <typename Entry>
std::vector<std::uint8_t> bytes_in(std::span<const Entry> entries) {
    std::vector<std::uint8_t> bytes(entries.size_bytes());
    std::memcpy(bytes.data(), entries.data(), bytes.size());
    return bytes;
}

} // namespace

Lookup Layout::of_field(const Terms& terms, TermId field, std::span<const Edge> edges) {
    const Term& source = terms[source_of(terms, field)];
    const bool is_load = source.kind == Term::Kind::load;
    if (terms[field].kind == Term::Kind::load)
        return of_load(source.access, edges);

    const Key key = is_load ? Key{Key::Origin::bytes, source.access}
                            : Key{Key::Origin::property, {.size = 2, .offset = source.value}};
    Entries entries(std::size_t{1} << 8 * key.access.size);
    for (std::uint32_t value = 0; value < entries.size(); ++value)
        entries[value] =
            static_cast<std::uint16_t>(follow_edges(edges, value_from(terms, field, value)));
    return of_key(key, is_load && key.access.size == 2 ? in_network_order(entries) : entries);
}

Lookup Layout::of_load(Access access, std::span<const Edge> edges) {
    const Trie trie(edges, access.size);
    access.size = std::min<std::uint8_t>(access.size, 2);
    Lookup lookup = of_key({.access = access}, trie.entries(0));
    for (std::size_t level = 1; level < trie.depth(); ++level) {
        access = {access.view, 1, access.offset + access.size};
        const auto rows = static_cast<std::uint32_t>(trie.entries(level).size() / row_entries);
        lookup.push_back(add_level({.access = access}, trie.entries(level), rows));
    }
    return lookup;
}

Lookup Layout::of_key(Key key, std::span<const std::uint16_t> entries) {
    return {add_level(key, entries, 1)};
}

Level Layout::add_level(Key key, std::span<const std::uint16_t> entries, std::uint32_t rows) {
    const bool narrow = *std::max_element(entries.begin(), entries.end()) < row_entries;
    const std::uint8_t entry_size = narrow ? 1 : 2;
    // The verifier assumes that a key, and the entry that picks a row, can have any value of their
    // width. So the map must extend as far as such an index could reach.
    const std::size_t reach = std::max<std::size_t>(std::bit_ceil(rows), row_entries) * row_entries;
    const std::uint32_t table =
        add(narrow ? std::vector<std::uint8_t>(entries.begin(), entries.end()) : bytes_in(entries),
            reach * entry_size);
    return {key, table, rows, entry_size};
}

SparseLookup Layout::of_trie(const SparseTrie& trie) {
    SparseTable table(trie);
    const std::uint32_t first_row = table.add(0, 0);
    // The first row was added last, so no row begins after it. The verifier assumes that a kept
    // class can have any value of 16 bits.
    const std::uint32_t rows = std::bit_ceil(first_row + 1);
    return {.table = add(bytes_in(table.finish()),
                         (rows + std::size_t{UINT16_MAX}) * sizeof(SparseEntry)),
            .first_row = first_row,
            .row_mask = rows - 1};
}

std::uint32_t Layout::add_marks(std::span<const std::uint64_t> marks) {
    return add(bytes_in(marks), marks.size_bytes());
}

std::uint32_t Layout::add(std::vector<std::uint8_t> table, std::size_t reach) {
    const std::size_t size = (table.size() + line_size - 1) / line_size * line_size;
    const auto [found, added] = offsets_.try_emplace(std::move(table));
    if (added && near_used_ + size <= near_size)
        found->second = static_cast<std::uint32_t>(std::exchange(near_used_, near_used_ + size));
    else if (added)
        found->second =
            static_cast<std::uint32_t>(near_size + std::exchange(far_used_, far_used_ + size));
    memory_.resize(std::max(memory_.size(), found->second + reach));
    std::copy(found->first.begin(), found->first.end(), memory_.begin() + found->second);
    return found->second;
}

} // namespace weir::filters
