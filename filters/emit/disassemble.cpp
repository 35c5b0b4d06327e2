// Covers the instructions that the Assembler writes.
#include <array>
#include <string_view>

#include <fmt/format.h>

#include "filters/compiler.hpp"

namespace weir::filters {
namespace {

std::string register_text(const bpf_insn& insn, int number) {
    const bool narrow = BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_JMP32;
    return fmt::format("{}{}", narrow ? 'w' : 'r', number);
}

std::string memory_text(const bpf_insn& insn, int base) {
    constexpr std::array bits = {32, 16, 8, 64};
    return fmt::format("*(u{} *)(r{} {:+})", bits[BPF_SIZE(insn.code) >> 3], base, insn.off);
}

std::string alu_text(const bpf_insn& insn) {
    constexpr std::array<std::string_view, 16> signs = {
        "+=", "-=", "*=", "/=", "|=", "&=", "<<=", ">>=", "=-", "%=", "^=", "="};
    if (BPF_OP(insn.code) == BPF_END)
        return fmt::format("r{0} = be{1} r{0}", int{insn.dst_reg}, insn.imm);
    return fmt::format("{} {} {}", register_text(insn, insn.dst_reg), signs[BPF_OP(insn.code) >> 4],
                       BPF_SRC(insn.code) == BPF_X ? register_text(insn, insn.src_reg)
                                                   : std::to_string(insn.imm));
}

std::string call_text(int helper) {
    switch (helper) {
    case BPF_FUNC_map_lookup_elem:
        return "call bpf_map_lookup_elem";
    case BPF_FUNC_get_smp_processor_id:
        return "call bpf_get_smp_processor_id";
    case BPF_FUNC_tail_call:
        return "call bpf_tail_call";
    default:
        return fmt::format("call #{}", helper);
    }
}

std::string jump_text(const bpf_insn& insn) {
    constexpr std::array<std::string_view, 16> signs = {
        "", "==", ">", ">=", "&", "!=", "s>", "s>=", "", "", "<", "<="};
    switch (BPF_OP(insn.code)) {
    case BPF_JA:
        return fmt::format("goto pc{:+}", insn.off);
    case BPF_CALL:
        return call_text(insn.imm);
    case BPF_EXIT:
        return "exit";
    default:
        return fmt::format("if {} {} {} goto pc{:+}", register_text(insn, insn.dst_reg),
                           signs[BPF_OP(insn.code) >> 4],
                           BPF_SRC(insn.code) == BPF_X
                               ? register_text(insn, insn.src_reg)
                               : fmt::format("{:#x}", static_cast<std::uint32_t>(insn.imm)),
                           insn.off);
    }
}

std::string wide_text(const bpf_insn& low, const bpf_insn& high) {
    constexpr std::array<std::string_view, map_count> maps = {"frames", "counters", "stages",
                                                              "tables"};
    const auto lower = static_cast<std::uint32_t>(low.imm);
    const auto upper = static_cast<std::uint32_t>(high.imm);
    if (low.src_reg == BPF_PSEUDO_MAP_IDX)
        return fmt::format("map[{}]", maps.at(lower));
    if (low.src_reg == BPF_PSEUDO_MAP_IDX_VALUE)
        return fmt::format("map[{}][0]+{}", maps.at(lower), upper);
    return fmt::format("{:#x}", std::uint64_t{upper} << 32 | lower);
}

std::string instruction_text(const Piece& piece, std::size_t at) {
    const bpf_insn& insn = piece[at];
    switch (BPF_CLASS(insn.code)) {
    case BPF_LD:
        return fmt::format("r{} = {}", int{insn.dst_reg}, wide_text(insn, piece.at(at + 1)));
    case BPF_LDX:
        return fmt::format("r{} = {}", int{insn.dst_reg}, memory_text(insn, insn.src_reg));
    case BPF_ST:
        return fmt::format("{} = {}", memory_text(insn, insn.dst_reg), insn.imm);
    case BPF_STX:
        return fmt::format("{} = r{}", memory_text(insn, insn.dst_reg), int{insn.src_reg});
    case BPF_ALU:
    case BPF_ALU64:
        return alu_text(insn);
    default:
        return jump_text(insn);
    }
}

} // namespace

std::string disassemble(const Piece& piece) {
    std::string text;
    for (std::size_t at = 0; at < piece.size(); at += BPF_CLASS(piece[at].code) == BPF_LD ? 2 : 1)
        text += fmt::format("{:5}: ({:02x}) {}\n", at, piece[at].code, instruction_text(piece, at));
    return text;
}

} // namespace weir::filters
