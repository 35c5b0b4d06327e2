#include "filters/host/interpret.hpp"

namespace weir::filters {

Value FrameReader::load(const Access& access, Value index) const {
    const std::uint64_t start = index + access.offset;
    if (start + access.size > bytes(access.view).size())
        return absent;
    const std::uint8_t* field = bytes(access.view).data() + start;
    if (access.size == 1)
        return *field;
    return access.size == 2 ? load_be16(field) : load_be32(field);
}

Value evaluate(const Terms& terms, TermId id, const FrameReader& frame, std::uint32_t matched) {
    const Term& term = terms[id];
    switch (term.kind) {
    case Term::Kind::constant:
        return term.value;
    case Term::Kind::property:
        return frame.property(static_cast<Property>(term.value));
    case Term::Kind::matched:
        return matched;
    case Term::Kind::load:
        return frame.load(term.access, evaluate(terms, term.left, frame, matched));
    case Term::Kind::operation:
        break;
    }
    const Value left = evaluate(terms, term.left, frame, matched);
    const Value right = evaluate(terms, term.right, frame, matched);
    if (left == absent || right == absent || (divides(term.op) && right == 0))
        return absent;
    return calculate(term.op, static_cast<std::uint32_t>(left), static_cast<std::uint32_t>(right));
}

bool interpret(const Program& program, const FrameReader& frame) {
    std::array<std::uint32_t, register_count> registers{};
    const auto read = [&](const Operand& operand) {
        if (operand.kind == Operand::Kind::constant)
            return operand.value;
        return operand.kind == Operand::Kind::reg
                   ? registers[operand.value]
                   : frame.property(static_cast<Property>(operand.value));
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
