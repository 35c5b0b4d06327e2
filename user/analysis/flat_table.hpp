#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "user/common/machine.hpp"

namespace weir::analysis {

/// How many rows ahead a loop should ask for the memory that it will need.
inline constexpr std::size_t prefetch_distance = 16;

/// Entries in order of arrival, found through an open-addressed index. An entry's position is a
/// small number that other arrays can be indexed by.
///
/// Traits has the types Key and Entry, and static hash(key), key(entry) and blank(key).
template <typename Traits>
class FlatTable {
public:
    using Key = typename Traits::Key;
    using Entry = typename Traits::Entry;

    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
    Entry& operator[](std::size_t position) { return entries_[position]; }
    const Entry& operator[](std::size_t position) const { return entries_[position]; }

    /// The position of the key's entry, which is made if there is none.
    std::uint32_t place(const Key& key) { return place(key, hash_of(key)); }

    std::uint32_t place(const Key& key, std::uint32_t hash) {
        if (2 * size() >= slots_.size())
            reindex(2 * slots_.size());
        Slot& slot = slots_[probe(key, hash)];
        if (slot.position == vacant) {
            slot = {hash, static_cast<std::uint32_t>(size())};
            if (size() == entries_.capacity()) // Pages cost only once they are touched.
                reserve_table(entries_, std::max<std::size_t>(4 * size(), 8));
            entries_.push_back(Traits::blank(key));
        }
        return slot.position;
    }

    Entry& entry(const Key& key) { return entries_[place(key)]; }

    [[nodiscard]] const Entry* find(const Key& key) const {
        const Slot& slot = slots_[probe(key, Traits::hash(key))];
        return slot.position == vacant ? nullptr : &entries_[slot.position];
    }

    [[nodiscard]] Entry* find(const Key& key) {
        return const_cast<Entry*>(std::as_const(*this).find(key));
    }

    static std::uint32_t hash_of(const Key& key) { return Traits::hash(key); }

    void prefetch(const Key& key) const { prefetch_index(hash_of(key)); }
    void prefetch_index(std::uint32_t hash) const { __builtin_prefetch(&slots_[hash & mask()]); }

    /// Prefetches the entry. This reads the index, so call it some rows after prefetch_index().
    void prefetch_entry(std::uint32_t hash) const {
        if (const Slot& slot = slots_[hash & mask()]; slot.position != vacant) {
            __builtin_prefetch(&entries_[slot.position]);
            __builtin_prefetch(reinterpret_cast<const char*>(&entries_[slot.position] + 1) - 1);
        }
    }

    void reserve(std::size_t count) {
        reserve_table(entries_, count);
        if (2 * count > slots_.size())
            reindex(std::bit_ceil(2 * count));
    }

    /// Takes the entries out, and leaves the table empty.
    std::vector<Entry> release() { return std::exchange(*this, {}).entries_; }

private:
    static constexpr std::uint32_t vacant = UINT32_MAX;

    struct Slot {
        std::uint32_t hash = 0;
        std::uint32_t position = vacant;
    };

    [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

    [[nodiscard]] std::size_t probe(const Key& key, std::uint32_t hash) const {
        for (std::size_t at = hash & mask();; at = (at + 1) & mask()) {
            const Slot& slot = slots_[at];
            if (slot.position == vacant ||
                (slot.hash == hash && Traits::key(entries_[slot.position]) == key))
                return at;
        }
    }

    void reindex(std::size_t slots) {
        const std::vector<Slot> old = std::exchange(slots_, {});
        reserve_table(slots_, slots);
        slots_.resize(slots);
        for (const Slot& slot : old) {
            if (slot.position == vacant)
                continue;
            std::size_t at = slot.hash & mask();
            while (slots_[at].position != vacant)
                at = (at + 1) & mask();
            slots_[at] = slot;
        }
    }

    std::vector<Entry> entries_;
    std::vector<Slot> slots_ = std::vector<Slot>(16);
};

} // namespace weir::analysis
