// The rows of a list with traffic, in a form that adds up: a week has millions of them.
//
// A table may have been cut short, so it says how many bytes a row that it lacks can have. In a
// sum, a row's error is what the tables that lacked it say, and what those that had it say of it.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <unordered_set>

#include "user/analysis/flat_table.hpp"
#include "user/history/blob.hpp"

namespace weir::history {

/// A row as it is stored. Of two hosts the lower comes first, since the end that is taken for the
/// client may change from one period to the next.
struct PackedRow {
    static constexpr std::size_t most_figures = 4;

    std::string_view key; ///< The columns that say what it is about, tagged.
    /// The first figures of its traffic. Most lists have no more, and plain numbers add up quickly.
    std::array<std::uint64_t, most_figures> figures{};
    std::string_view facts; ///< Any other columns, tagged.
    std::uint64_t error = 0;
    bool is_reversed = false; ///< Whether the list showed its two hosts the other way round.
    bool is_of_flood = false; ///< Whether it names a host that did nothing but send a flood.
};

/// Reads a stored table. Throws DamagedError.
class PackedTable {
public:
    explicit PackedTable(std::string_view packed);

    std::uint64_t count = 0;  ///< As in Ranking.
    std::uint64_t unkept = 0; ///< The most bytes of a row that it lacks.

    /// False after the last.
    bool next(PackedRow& row);

private:
    BlobReader rows_;
    std::size_t figures_ = 0;
    unsigned flag_bits_ = 0; ///< A row's flags are the low bits of the number that has its error.
};

/// With `is_partial`, each row may lack any of the traffic that is in none of them.
std::string pack_table(const Ranking& ranking, const Report& report, bool is_partial = false,
                       const std::function<bool(const Row&)>& is_of_flood = {});

/// The most that all rows of a list can add up to. A packet counts for both its hosts or ports.
std::uint64_t most_bytes(const List& list, const Report& report);

class TrafficTable {
public:
    explicit TrafficTable(const List& list);
    TrafficTable(TrafficTable&&) = default; // A copy's keys would point into the original.
    TrafficTable& operator=(TrafficTable&&) = default;

    void add(PackedTable table, const std::optional<RowFilter>& filter);
    /// For traffic of which no row was kept.
    void add_unkept(std::uint64_t bytes) { unkept_ += bytes; }

    /// With as many of the busiest rows as a digest keeps.
    [[nodiscard]] std::string pack() &&;
    [[nodiscard]] Ranking rank(std::size_t rows, Unit by) const;

private:
    /// In whole words and with its hash, so that a look-up follows no pointer. A longer one, which
    /// has a name in it, is held as its address in `long_keys_`.
    struct Key {
        static constexpr std::size_t most_bytes = 48; ///< Enough for an IPv6 flow.

        explicit Key(std::string_view packed);
        [[nodiscard]] std::string_view packed() const;
        bool operator==(const Key& other) const {
            std::uint64_t difference = size ^ other.size;
            for (std::size_t i = 0; i < words.size(); ++i)
                difference |= words[i] ^ other.words[i];
            return difference == 0;
        }

        std::array<std::uint64_t, most_bytes / 8> words{};
        std::uint32_t size = 0, hash = 0;
    };
    struct Entry {
        Key key;
        std::array<std::uint64_t, PackedRow::most_figures> figures{};
        /// Its error less `unkept_`, modulo 2^64. So a table costs nothing for the rows it lacks.
        std::uint64_t offset = 0;
        std::uint32_t facts = 0; ///< Its place in `facts_`. The first row there is blank.
        bool is_reversed = false, is_of_flood = false;
    };
    struct Traits {
        using Key = TrafficTable::Key;
        using Entry = TrafficTable::Entry;
        static std::uint32_t hash(const Key& key) { return key.hash; }
        static const Key& key(const Entry& entry) { return entry.key; }
        static Entry blank(const Key& key) { return {key}; }
    };
    struct Ranked {
        Counter traffic;
        const Entry* entry;
    };

    Key key_of(std::string_view packed);
    void add_row(const Key& key, const PackedRow& row, std::uint64_t unkept);
    [[nodiscard]] Counter traffic_of(const Entry& entry) const;
    [[nodiscard]] std::vector<Ranked> ranked(std::size_t rows, Unit by) const;
    void cut_to(std::size_t rows);

    const List* list_;
    std::vector<bool> is_bytes_; ///< For each figure.
    analysis::FlatTable<Traits> entries_;
    std::unordered_set<std::string> long_keys_;
    std::vector<Row> facts_;
    std::vector<std::pair<Key, PackedRow>> arrivals_; ///< A member only to reuse its memory.
    std::uint64_t count_ = 0, unkept_ = 0;
};

} // namespace weir::history
