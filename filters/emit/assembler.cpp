#include "filters/emit/assembler.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace weir::filters {
namespace {

constexpr int dropped = -1;
constexpr std::uint8_t goto_code = BPF_JMP | BPF_JA;
constexpr std::uint8_t load_wide_code = BPF_LD | BPF_DW;
constexpr std::uint8_t exit_opcode = BPF_JMP | BPF_EXIT;

bpf_insn instruction(int code, Reg destination = Reg::r0, Reg source = Reg::r0,
                     std::uint32_t immediate = 0) {
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(destination),
            static_cast<std::uint8_t>(source), 0, static_cast<std::int32_t>(immediate)};
}

int size_code(unsigned size) {
    constexpr int codes[] = {BPF_B, BPF_H, BPF_W, BPF_DW};
    return codes[std::countr_zero(size)];
}

/// The opposite conditional jump, which `jset` lacks.
std::optional<std::uint8_t> inverse(std::uint8_t code) {
    constexpr std::pair<int, int> opposites[] = {
        {BPF_JEQ, BPF_JNE}, {BPF_JGT, BPF_JLE}, {BPF_JGE, BPF_JLT}};
    for (const auto& [one, other] : opposites)
        if (BPF_OP(code) == one || BPF_OP(code) == other)
            return static_cast<std::uint8_t>(code ^ one ^ other);
    return std::nullopt;
}

} // namespace

bpf_insn RegOrImm::encode(int code, Reg destination) const {
    return instruction(code | (reg_ ? BPF_X : BPF_K), destination, reg_.value_or(Reg::r0),
                       immediate_);
}

Label Assembler::label() {
    bound_.push_back(0);
    return static_cast<Label>(bound_.size() - 1);
}

void Assembler::bind(Label label) {
    bound_[static_cast<std::size_t>(label)] = lines_.size();
}

std::size_t Assembler::target(Label label) const {
    return bound_[static_cast<std::size_t>(label)];
}

void Assembler::alu32(int op, Reg destination, RegOrImm source) {
    lines_.push_back({source.encode(BPF_ALU | op, destination)});
}

void Assembler::alu64(int op, Reg destination, RegOrImm source) {
    lines_.push_back({source.encode(BPF_ALU64 | op, destination)});
}

void Assembler::from_big_endian(Reg reg, unsigned size) {
    if (size > 1)
        lines_.push_back({instruction(BPF_ALU | BPF_END | BPF_TO_BE, reg, Reg::r0, 8 * size)});
}

void Assembler::add_wide(Reg destination, int kind, std::uint64_t value) {
    lines_.push_back({instruction(load_wide_code, destination, static_cast<Reg>(kind),
                                  static_cast<std::uint32_t>(value))});
    lines_.push_back({instruction(0, Reg::r0, Reg::r0, static_cast<std::uint32_t>(value >> 32))});
}

void Assembler::load_wide(Reg destination, std::uint64_t value) {
    add_wide(destination, 0, value);
}

void Assembler::load_map(Reg destination, MapIndex map) {
    add_wide(destination, BPF_PSEUDO_MAP_IDX, static_cast<std::uint64_t>(map));
}

void Assembler::load_map_value(Reg destination, MapIndex map) {
    add_wide(destination, BPF_PSEUDO_MAP_IDX_VALUE, static_cast<std::uint64_t>(map));
}

void Assembler::load(Reg destination, Location memory) {
    bpf_insn insn =
        instruction(BPF_LDX | BPF_MEM | size_code(memory.size), destination, memory.base);
    insn.off = memory.offset;
    lines_.push_back({insn});
}

void Assembler::store(Location memory, RegOrImm source) {
    bpf_insn insn = source.encode(0, memory.base);
    insn.code = static_cast<std::uint8_t>((source.immediate() ? BPF_ST : BPF_STX) | BPF_MEM |
                                          size_code(memory.size));
    insn.off = memory.offset;
    lines_.push_back({insn});
}

void Assembler::jump32(int op, Reg left, RegOrImm right, Label to) {
    lines_.push_back({right.encode(BPF_JMP32 | op, left), to});
}

void Assembler::jump64(int op, Reg left, RegOrImm right, Label to) {
    lines_.push_back({right.encode(BPF_JMP | op, left), to});
}

void Assembler::jump(Label to) {
    lines_.push_back({instruction(goto_code), to});
}

void Assembler::call(bpf_func_id helper) {
    lines_.push_back({instruction(BPF_JMP | BPF_CALL, Reg::r0, Reg::r0, helper)});
}

void Assembler::exit(std::int32_t code) {
    alu64(BPF_MOV, Reg::r0, static_cast<std::uint32_t>(code));
    lines_.push_back({instruction(exit_opcode)});
}

/// Sends each jump to a `goto` straight to where that leads.
void Assembler::thread_jumps() {
    for (auto line = lines_.rbegin(); line != lines_.rend(); ++line) {
        const std::size_t to = line->to ? target(*line->to) : lines_.size();
        if (to < lines_.size() && lines_[to].insn.code == goto_code)
            line->to = lines_[to].to;
    }
}

/// For each line and the end, the most conditional jumps on a path there; else `dropped`.
std::vector<int> Assembler::branch_depths() const {
    std::vector<int> depths(lines_.size() + 1, dropped);
    depths[0] = 0;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
        const Line& line = lines_[i];
        if (depths[i] == dropped || line.insn.code == exit_opcode)
            continue;
        const bool goes_on = line.insn.code != goto_code;
        const int depth = depths[i] + static_cast<int>(goes_on && line.to);
        if (goes_on)
            depths[i + 1] = std::max(depths[i + 1], depth);
        if (line.to)
            depths[target(*line.to)] = std::max(depths[target(*line.to)], depth);
    }
    return depths;
}

/// Drops jumps to the next line, and turns "if C goto A; goto B; A:" into "if not C goto B".
void Assembler::drop_needless_jumps(std::vector<int>& depths) {
    const auto kept_from = [&](std::size_t i) {
        while (i < lines_.size() && depths[i] == dropped)
            ++i;
        return i;
    };
    for (std::size_t i = lines_.size(); i-- > 0;) {
        Line& line = lines_[i];
        if (depths[i] == dropped || !line.to)
            continue;
        const std::size_t to = kept_from(target(*line.to));
        const std::size_t next = kept_from(i + 1);
        const auto opposite = inverse(line.insn.code);
        if (to == next) {
            depths[i] = dropped;
        } else if (opposite && lines_[next].insn.code == goto_code && to == kept_from(next + 1)) {
            line.insn.code = *opposite; // Nothing else leads to the goto, after thread_jumps().
            line.to = lines_[next].to;
            depths[next] = dropped;
        }
    }
}

CodeBlock Assembler::finish() {
    thread_jumps();
    std::vector<int> depths = branch_depths();
    CodeBlock block{.falls_through = depths.back() != dropped,
                    .branch_depth =
                        static_cast<std::size_t>(*std::max_element(depths.begin(), depths.end()))};
    drop_needless_jumps(depths);

    std::vector<int> positions(lines_.size() + 1);
    for (std::size_t i = 0; i < lines_.size(); ++i)
        positions[i + 1] = positions[i] + static_cast<int>(depths[i] != dropped);
    for (std::size_t i = 0; i < lines_.size(); ++i) {
        if (depths[i] == dropped)
            continue;
        const Line& line = lines_[i];
        const int offset = line.to ? positions[target(*line.to)] - positions[i + 1] : line.insn.off;
        if (offset > std::numeric_limits<std::int16_t>::max())
            throw ExpressionError("it is too complex for the kernel; split it into several lines");
        block.code.emplace_back(line.insn).off = static_cast<std::int16_t>(offset);
    }
    return block;
}

} // namespace weir::filters
