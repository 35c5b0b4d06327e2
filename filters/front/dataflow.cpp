// What can be known of a Program without a packet. Jumps go forwards, so one sweep suffices.
#include <algorithm>
#include <array>
#include <optional>

#include "bpf/abi.h"
#include "filters/front/program.hpp"

namespace weir::filters {
namespace {

using Ranges = std::array<Range, register_count>;

std::uint32_t live_before(const Instruction& insn, std::uint32_t live) {
    const std::uint32_t target = 1U << insn.target;
    const std::uint32_t operand =
        insn.operand.kind == Operand::Kind::reg ? 1U << insn.operand.value : 0;
    switch (insn.kind) {
    case Instruction::Kind::compute:
        return (insn.op == Operator::assign ? live & ~target : live | target) | operand;
    case Instruction::Kind::load:
        return live & ~target;
    case Instruction::Kind::load_indexed:
        return (live & ~target) | 1U << index_register;
    case Instruction::Kind::branch:
        return live | 1U << accumulator | operand;
    default:
        return live;
    }
}

Range operand_range(const Operand& operand, const Ranges& ranges) {
    if (operand.kind == Operand::Kind::property)
        return {};
    return operand.kind == Operand::Kind::reg ? ranges[operand.value]
                                              : Range::exactly(operand.value);
}

/// Updates `ranges`, and returns the end of the furthest byte that the instruction may read.
std::uint64_t advance_ranges(const Instruction& insn, Ranges& ranges) {
    Range& target = ranges[insn.target];
    if (insn.kind == Instruction::Kind::compute)
        target = calculate(insn.op, target, operand_range(insn.operand, ranges));
    const bool indexed = insn.kind == Instruction::Kind::load_indexed;
    if (!indexed && insn.kind != Instruction::Kind::load)
        return 0;
    const std::uint64_t index = indexed ? ranges[index_register].high : 0;
    target = Range::of_bytes(insn.access.size);
    return index + insn.access.offset + insn.access.size +
           (insn.access.view == View::untagged ? TAG_BYTES_IN_REACH : 0);
}

void join_ranges(std::optional<Ranges>& known, const Ranges& more) {
    Ranges& joined = known ? *known : known.emplace(more);
    for (Register reg = 0; reg < register_count; ++reg)
        joined[reg] = {std::min(joined[reg].low, more[reg].low),
                       std::max(joined[reg].high, more[reg].high)};
}

} // namespace

std::vector<std::uint32_t> live_registers(const Program& program) {
    std::vector<std::uint32_t> live(program.size());
    for (std::size_t pc = program.size(); pc-- > 0;)
        if (const Instruction& insn = program[pc]; !insn.ends())
            live[pc] = live_before(insn, live[insn.yes] | live[insn.no]);
    return live;
}

std::uint32_t reach_of(const Program& program) {
    std::vector<std::optional<Ranges>> on_arrival(program.size() + 1);
    on_arrival[0].emplace().fill(Range::exactly(0));
    std::uint64_t reach = 0;
    for (std::size_t pc = 0; pc < program.size(); ++pc) {
        const Instruction& insn = program[pc];
        std::optional<Ranges>& ranges = on_arrival[pc];
        if (!ranges || insn.ends())
            continue;
        reach = std::max(reach, advance_ranges(insn, *ranges));
        join_ranges(on_arrival[insn.yes], *ranges);
        join_ranges(on_arrival[insn.no], *ranges);
    }
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(reach, FRAME_REACH_MAX));
}

} // namespace weir::filters
