#include "filters/interpret.hpp"

namespace weir::filters {

bool interpret(const Program& program, const FrameReader& frame) {
    std::array<std::uint32_t, register_count> registers{};
    const auto read = [&](const Operand& operand) {
        if (operand.kind == Operand::Kind::constant)
            return operand.value;
        return operand.kind == Operand::Kind::reg ? registers[operand.value]
                                                  : frame.property(operand.value);
    };
    for (std::uint32_t pc = 0;;) {
        const Instruction& insn = program[pc];
        pc = insn.yes;
        switch (insn.kind) {
        case Instruction::Kind::compute:
            if (divides(insn.op) && read(insn.operand) == 0)
                return false;
            registers[insn.target] = calculate(insn.op, registers[insn.target], read(insn.operand));
            break;
        case Instruction::Kind::load:
        case Instruction::Kind::load_indexed: {
            const bool indexed = insn.kind == Instruction::Kind::load_indexed;
            const Value value = frame.load(insn.access, indexed ? registers[index_register] : 0);
            if (value == absent)
                return false;
            registers[insn.target] = static_cast<std::uint32_t>(value);
            break;
        }
        case Instruction::Kind::branch:
            if (!holds(insn.comparison, registers[accumulator], read(insn.operand)))
                pc = insn.no;
            break;
        case Instruction::Kind::jump:
            break;
        case Instruction::Kind::accept:
            return true;
        case Instruction::Kind::reject:
            return false;
        }
    }
}

} // namespace weir::filters
