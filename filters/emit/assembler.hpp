// Writes eBPF with labels. Every jump goes forwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "filters/compiler.hpp"

namespace weir::filters {

enum class Reg : std::uint8_t { r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10 };
enum class Label : std::uint32_t {};

/// The second operand of an instruction.
class RegOrImm {
public:
    RegOrImm(Reg reg) : reg_(reg) {}
    RegOrImm(std::uint32_t immediate) : immediate_(immediate) {}

    [[nodiscard]] std::optional<std::uint32_t> immediate() const {
        return reg_ ? std::nullopt : std::optional(immediate_);
    }
    [[nodiscard]] bpf_insn encode(int code, Reg destination) const;

private:
    std::optional<Reg> reg_;
    std::uint32_t immediate_ = 0;
};

struct Location {
    Reg base;
    std::int16_t offset;
    unsigned size;
};

/// Finished code, which can be put anywhere.
struct CodeBlock {
    Piece code;
    bool falls_through = true;
    std::size_t branch_depth = 0; ///< The most conditional jumps on any path.
};

class Assembler {
public:
    Label label();
    void bind(Label label);

    /// `op` is a BPF_ADD or the like. The 32-bit forms zero the upper half.
    void alu32(int op, Reg destination, RegOrImm source);
    void alu64(int op, Reg destination, RegOrImm source);
    void from_big_endian(Reg reg, unsigned size);
    void load_wide(Reg destination, std::uint64_t value);
    void load_map(Reg destination, MapIndex map);
    void load_map_value(Reg destination, MapIndex map);
    void load(Reg destination, Location memory);
    void store(Location memory, RegOrImm source);

    /// `op` is a BPF_JEQ or the like. The 64-bit form sign-extends an immediate.
    void jump32(int op, Reg left, RegOrImm right, Label to);
    void jump64(int op, Reg left, RegOrImm right, Label to);
    void jump(Label to);
    void call(bpf_func_id helper);
    void exit(std::int32_t code);

    /// Drops what cannot be reached, which the verifier would refuse, and needless jumps.
    /// Throws ExpressionError if a jump does not fit in 16 bits.
    CodeBlock finish();

private:
    struct Line {
        bpf_insn insn;
        std::optional<Label> to;
    };

    void add_wide(Reg destination, int kind, std::uint64_t value);
    [[nodiscard]] std::size_t target(Label label) const;
    void thread_jumps();
    [[nodiscard]] std::vector<int> branch_depths() const;
    void drop_needless_jumps(std::vector<int>& depths);

    std::vector<Line> lines_;
    std::vector<std::size_t> bound_;
};

} // namespace weir::filters
