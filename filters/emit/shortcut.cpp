// A shortcut to eBPF. Each branch goes the same way for every frame of the shape.
#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <vector>

#include <endian.h>

#include "filters/emit/emit.hpp"
#include "filters/emit/machine.hpp"

namespace weir::filters {
namespace {

static_assert(max_kept_classes <= machine::temporaries);

/// What a load of these bytes gives when it is not swapped.
std::uint32_t as_loaded(std::uint32_t value, unsigned size) {
    if (size == 1)
        return value;
    return size == 2 ? htobe16(static_cast<std::uint16_t>(value)) : htobe32(value);
}

class ShortcutEmitter {
public:
    ShortcutEmitter(Assembler& out, Label otherwise) : out_(out), otherwise_(otherwise) {}

    void run(const Shortcut& shortcut) {
        check_captured(shortcut.captured[static_cast<std::size_t>(View::untagged)],
                       shortcut.captured[static_cast<std::size_t>(View::raw)]);
        for (const Fact& fact : shortcut.facts)
            check(fact);
        for (const Property property : shortcut.properties) {
            out_.load(machine::value, machine::property(static_cast<std::uint32_t>(property)));
            out_.jump32(BPF_JGT, machine::value, max_tabled_property, otherwise_);
        }
        out_.load_map_value(tables, tables_map);
        check(shortcut.exclusions);
        for (std::uint32_t number = 0; number < shortcut.kept.size(); ++number) {
            look_up(machine::value, shortcut.kept[number]);
            out_.store(kept_class(number), machine::value);
        }
        for (std::span grids(shortcut.grids); !grids.empty();) {
            const std::size_t taken = std::min(grids.size(), grids_at_once);
            count(grids.first(taken));
            grids = grids.subspan(taken);
        }
    }

private:
    static constexpr Reg index = machine::staging;
    static constexpr Reg tables = machine::spare;
    static constexpr std::size_t grids_at_once = 8;

    static Location kept_class(std::uint32_t number) {
        return {machine::frame_base, machine::temporary(number).offset, 2};
    }

    static Location location_of(const Access& access) {
        return {machine::bytes_of(access.view), static_cast<std::int16_t>(access.offset),
                access.size};
    }

    static Location location_of(const Key& key) {
        if (key.origin == Key::Origin::bytes)
            return location_of(key.access);
        if (key.origin == Key::Origin::kept)
            return kept_class(key.access.offset);
        const int low_half = std::endian::native == std::endian::little ? 0 : 2;
        return {machine::frame_base,
                static_cast<std::int16_t>(machine::property(key.access.offset).offset + low_half),
                2};
    }

    /// The raw view is never the shorter.
    void check_captured(std::uint32_t untagged, std::uint32_t raw) {
        if (untagged > 0)
            machine::guard(out_, {View::untagged, 1, untagged - 1}, otherwise_);
        if (raw > untagged)
            machine::guard(out_, {View::raw, 1, raw - 1}, otherwise_);
    }

    void check(const Fact& fact) {
        const unsigned size = fact.access.size;
        out_.load(machine::value, location_of(fact.access));
        if (fact.mask != Range::of_bytes(size).high)
            out_.alu32(BPF_AND, machine::value, as_loaded(fact.mask, size));
        out_.jump32(BPF_JNE, machine::value, as_loaded(fact.value, size), otherwise_);
    }

    /// These loads have no bounds check, since a branch on the frame's length predicts badly. If
    /// stale bytes happen to match, the frame only misses the shortcut and is still counted right.
    void check(const std::vector<Exclusion>& exclusions) {
        const Exclusion* indexed = nullptr;
        for (const Exclusion& exclusion : exclusions) {
            Location bytes = location_of(exclusion.access);
            if (!exclusion.index.empty()) {
                if (indexed == nullptr || indexed->index != exclusion.index ||
                    indexed->access.view != exclusion.access.view) {
                    look_up(index, exclusion.index);
                    out_.alu64(BPF_ADD, index, bytes.base);
                }
                indexed = &exclusion;
                bytes.base = index;
            }
            out_.load(machine::value, bytes);
            for (const std::uint32_t value : exclusion.values)
                out_.jump32(BPF_JEQ, machine::value, as_loaded(value, bytes.size), otherwise_);
        }
    }

    /// Changes machine::operand.
    void look_up(Reg target, const Lookup& lookup) {
        for (std::size_t depth = 0; depth < lookup.size(); ++depth) {
            const Level& level = lookup[depth];
            out_.load(depth == 0 ? target : machine::operand, location_of(level.key));
            if (depth > 0) {
                if (lookup[depth - 1].entry_size > 1) // For the verifier.
                    out_.alu64(BPF_AND, target, std::bit_ceil(level.rows) - 1);
                out_.alu64(BPF_LSH, target, 8U);
                out_.alu64(BPF_ADD, target, machine::operand);
            }
            out_.load(target, element(target, tables, level.table, level.entry_size));
        }
    }

    /// Turns the number in `reg` into the place of that element, in an array at base + offset.
    Location element(Reg reg, Reg base, std::uint32_t offset, unsigned size) {
        if (size > 1)
            out_.alu64(BPF_LSH, reg, static_cast<std::uint32_t>(std::countr_zero(size)));
        out_.alu64(BPF_ADD, reg, base);
        if (offset + size <= std::numeric_limits<std::int16_t>::max())
            return {reg, static_cast<std::int16_t>(offset), size};
        out_.alu64(BPF_ADD, reg, offset);
        return {reg, 0, size};
    }

    /// Replaces the number in `reg` by that member of the trie's entry.
    void read_entry(Reg reg, const SparseLookup& trie, std::size_t member) {
        Location place = element(reg, tables, trie.table + member, sizeof(SparseEntry));
        place.size = sizeof(std::uint32_t);
        out_.load(reg, place);
    }

    /// Adds the class in machine::value to the row in `index`, if the row owns that entry. It
    /// seldom does, and the hint saves most frames the cache miss of finding that out.
    void step_to_exception(const SparseLookup& trie) {
        const Label usual = out_.label();
        out_.alu64(BPF_MOV, machine::operand, index);
        read_entry(machine::operand, trie, offsetof(SparseEntry, owner));
        out_.alu32(BPF_RSH, machine::operand, machine::value); // eBPF takes the count modulo 32.
        out_.alu32(BPF_AND, machine::operand, 1U);
        out_.jump32(BPF_JEQ, machine::operand, 0U, usual);
        out_.alu64(BPF_MOV, machine::operand, index);
        out_.alu64(BPF_ADD, machine::operand, machine::value);
        read_entry(machine::operand, trie, offsetof(SparseEntry, owner));
        out_.jump64(BPF_JNE, machine::operand, index, usual);
        out_.alu64(BPF_ADD, index, machine::value);
        out_.bind(usual);
    }

    void find_index(const SparseLookup& trie) {
        out_.alu64(BPF_MOV, index, trie.first_row);
        for (const SparseLookup::Step& step : trie.steps) {
            if (&step != &trie.steps.front())
                out_.alu64(BPF_AND, index, trie.row_mask); // For the verifier.
            out_.load(machine::value, kept_class(step.kept));
            if (step.is_dense)
                out_.alu64(BPF_ADD, index, machine::value);
            else
                step_to_exception(trie);
            read_entry(index, trie, offsetof(SparseEntry, next));
        }
    }

    void find_index(const Grid& grid) {
        const std::vector<Digit>& digits = grid.digits;
        if (digits.empty())
            return find_index(grid.trie);
        look_up(index, digits.front().lookup);
        for (const Digit& digit : std::span(digits).subspan(1)) {
            look_up(machine::value, digit.lookup);
            if (digit.scale != 1)
                out_.alu64(BPF_MUL, index, digit.scale);
            out_.alu64(BPF_ADD, index, machine::value);
        }
    }

    /// All look-ups come before any count. Where speculative store bypass is off, as in many
    /// virtual machines, a load waits until the address of every store before it is known.
    void count(std::span<const Grid> grids) {
        for (std::size_t number = 0; number < grids.size(); ++number) {
            find_index(grids[number]);
            if (number + 1 < grids.size())
                out_.store(machine::stack_word(number), index);
        }
        count_at_index(grids.back());
        for (std::size_t number = 0; number + 1 < grids.size(); ++number) {
            out_.load(index, machine::stack_word(number));
            count_at_index(grids[number]);
        }
    }

    void count_at_index(const Grid& grid) {
        const Label done = out_.label();
        out_.jump64(BPF_JGE, index, grid.slots, done); // For the verifier.
        if (grid.marks) {
            out_.alu64(BPF_MOV, machine::value, index);
            out_.load(machine::value, element(machine::value, tables, *grid.marks, 8));
            out_.load(machine::operand, machine::marks);
            out_.alu64(BPF_ADD, machine::operand, machine::value);
            out_.store(machine::marks, machine::operand);
        }
        machine::count_at(out_, element(index, machine::counters, grid.first_slot * sizeof(counter),
                                        sizeof(counter)));
        out_.bind(done);
    }

    Assembler& out_;
    Label otherwise_;
};

} // namespace

void emit_shortcut(Assembler& out, const Shortcut& shortcut, Label otherwise) {
    ShortcutEmitter(out, otherwise).run(shortcut);
}

} // namespace weir::filters
