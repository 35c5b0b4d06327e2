#include <algorithm>
#include <array>
#include <cstring>

#include <endian.h>

#include "filters/host/interpret.hpp"

namespace weir::filters {
namespace {

template <typename Word>
Word word_at(const std::uint8_t* bytes) {
    Word word{};
    std::memcpy(&word, bytes, sizeof word);
    return word;
}

std::uint32_t unswapped(const std::uint8_t* bytes, unsigned size) {
    return size == 1 ? *bytes : word_at<std::uint16_t>(bytes);
}

class TableReader {
public:
    TableReader(const std::uint8_t* tables, const FrameView& frame)
        : tables_(tables), frame_(frame) {}

    [[nodiscard]] bool has_shape(const Shortcut& shortcut) const {
        if (frame_.bytes(View::untagged).size() < shortcut.captured[0] ||
            frame_.bytes(View::raw).size() < shortcut.captured[1])
            return false;
        const auto holds = [&](const Fact& fact) {
            return (value_at(fact.access, 0) & fact.mask) == fact.value;
        };
        const auto fits = [&](Property property) {
            return frame_.property(property) <= max_tabled_property;
        };
        return std::ranges::all_of(shortcut.facts, holds) &&
               std::ranges::all_of(shortcut.properties, fits) &&
               std::ranges::all_of(shortcut.exclusions,
                                   [&](const Exclusion& exclusion) { return passes(exclusion); });
    }

    void keep(const std::vector<Lookup>& lookups) {
        for (std::size_t number = 0; number < lookups.size(); ++number)
            kept_[number] = look_up(lookups[number]);
    }

    [[nodiscard]] std::uint32_t look_up(const Lookup& lookup) const {
        std::uint32_t entry = 0;
        for (const Level& level : lookup) {
            const std::size_t number = (entry << 8) + value_of(level.key);
            entry = unswapped(tables_ + level.table + number * level.entry_size, level.entry_size);
        }
        return entry;
    }

    [[nodiscard]] std::uint32_t look_up(const SparseLookup& trie) const {
        const auto entry = [&](std::size_t place) {
            return word_at<SparseEntry>(tables_ + trie.table + place * sizeof(SparseEntry));
        };
        std::uint32_t row = trie.first_row;
        for (const SparseLookup::Step& step : trie.steps) {
            const std::uint32_t kept = kept_[step.kept];
            const bool is_owned = step.is_dense || ((entry(row).owner >> kept % 32 & 1) != 0 &&
                                                    entry(row + kept).owner == row);
            row = entry(is_owned ? row + kept : row).next;
        }
        return row;
    }

private:
    [[nodiscard]] std::uint32_t value_at(const Access& access, std::uint32_t index) const {
        const std::uint8_t* bytes = frame_.bytes(access.view).data() + access.offset + index;
        if (access.size == 4)
            return be32toh(word_at<std::uint32_t>(bytes));
        return access.size == 2 ? be16toh(word_at<std::uint16_t>(bytes)) : *bytes;
    }

    [[nodiscard]] bool passes(const Exclusion& exclusion) const {
        const Access& access = exclusion.access;
        const std::uint32_t index = look_up(exclusion.index);
        return access.offset + index + access.size > frame_.bytes(access.view).size() ||
               std::ranges::count(exclusion.values, value_at(access, index)) == 0;
    }

    [[nodiscard]] std::uint32_t value_of(const Key& key) const {
        const Access& access = key.access;
        if (key.origin == Key::Origin::bytes)
            return unswapped(frame_.bytes(access.view).data() + access.offset, access.size);
        return key.origin == Key::Origin::kept
                   ? kept_[access.offset]
                   : frame_.property(static_cast<Property>(access.offset));
    }

    const std::uint8_t* tables_;
    FrameReader frame_;
    std::array<std::uint32_t, max_kept_classes> kept_; // Set only as far as there are any.
};

} // namespace

bool take_shortcut(const Shortcut& shortcut, std::span<const std::uint8_t> tables,
                   const FrameView& frame, std::span<counter> slots, std::uint64_t& marks) {
    TableReader reader(tables.data(), frame);
    if (!reader.has_shape(shortcut))
        return false;
    reader.keep(shortcut.kept);
    for (const Grid& grid : shortcut.grids) {
        std::size_t index = reader.look_up(grid.trie);
        for (const Digit& digit : grid.digits)
            index = index * digit.scale + reader.look_up(digit.lookup);
        slots[grid.first_slot + index].packets += frame.weight.packets;
        slots[grid.first_slot + index].bytes += frame.weight.bytes;
        if (grid.marks)
            marks += word_at<std::uint64_t>(&tables[*grid.marks + index * sizeof marks]);
    }
    return true;
}

} // namespace weir::filters
