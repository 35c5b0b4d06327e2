#include "filters/plan/lift.hpp"

#include <algorithm>

namespace weir::filters {
namespace {

constexpr std::size_t lift_work_per_instruction = 400;
constexpr unsigned max_lift_depth = 2000; // Bounds the stack.

class Lifter {
public:
    Lifter(const Program& program, Diagrams& diagrams)
        : program_(program), live_(live_registers(program)), diagrams_(diagrams),
          terms_(diagrams.terms()) {}

    /// A long expression is a chain of parts, each of which jumps to the next. Each part is lifted
    /// with placeholders for those that follow, since carrying them through its tests is slow.
    DiagramId run() {
        parts_[0];
        for (const Instruction& insn : program_)
            if (insn.kind == Instruction::Kind::jump && live_[insn.yes] == 0)
                parts_[insn.yes];
        std::size_t end = program_.size();
        for (auto part = parts_.rbegin(); part != parts_.rend(); end = part++->first)
            part->second = lift_part(part->first, end);
        return *parts_[0];
    }

private:
    using Registers = std::array<TermId, register_count>;

    DiagramId lift_part(std::uint32_t first, std::size_t end) {
        lifted_.clear();
        exits_.clear();
        // Starting from the end keeps the recursion shallow on a long chain of tests.
        for (std::size_t pc = end; pc-- > first;)
            if (const Instruction& insn = program_[pc];
                insn.kind == Instruction::Kind::branch && live_[insn.no] == 0)
                from(insn.no, {}, 0);
        const DiagramId part = from(first, {}, 0);
        return exits_.empty() ? part : diagrams_.substitute(part, exits_.front(), exits_.back());
    }

    /// What stands for the later part that begins at `pc`, if one does.
    std::optional<DiagramId> exit_to(std::uint32_t pc) {
        const auto part = parts_.find(pc);
        if (part == parts_.end() || !part->second)
            return std::nullopt;
        const auto number =
            static_cast<std::size_t>(std::ranges::find(exits_, *part->second) - exits_.begin());
        if (number == 2) // Both placeholders are taken, so use the finished part itself.
            return part->second;
        if (number == exits_.size())
            exits_.push_back(*part->second);
        return diagrams_.placeholder(number);
    }

    DiagramId from(std::uint32_t pc, Registers registers, unsigned depth) {
        while (program_[pc].kind == Instruction::Kind::jump)
            pc = program_[pc].yes;
        if (const auto exit = exit_to(pc))
            return *exit;
        for (Register reg = 0; reg < register_count; ++reg)
            if ((live_[pc] >> reg & 1) == 0)
                registers[reg] = Terms::zero;
        const std::pair state(pc, registers);
        if (const auto known = lifted_.find(state); known != lifted_.end())
            return known->second;
        if (depth > max_lift_depth)
            throw TooComplex();
        const DiagramId result = block(pc, registers, depth);
        return lifted_[state] = result;
    }

    /// Runs to the next branch or end. A load past the captured bytes rejects the frame even if
    /// nothing tests its value, so each such load becomes a test that it is present.
    DiagramId block(std::uint32_t pc, Registers& registers, unsigned depth) {
        std::vector<TermId> needed;
        for (; !program_[pc].ends() && program_[pc].kind != Instruction::Kind::branch;
             pc = program_[pc].yes)
            if (program_[pc].kind != Instruction::Kind::jump)
                execute(program_[pc], registers, needed);

        const Instruction& last = program_[pc];
        DiagramId result =
            last.kind == Instruction::Kind::accept ? Diagrams::always : Diagrams::never;
        if (!last.ends()) {
            const TermId left = registers[accumulator];
            const TermId right = term_of(last.operand, registers);
            const DiagramId yes = from(last.yes, registers, depth + 1);
            result =
                compare(last.comparison, left, right, yes, from(last.no, registers, depth + 1));
            forget_parts(needed, left);
            forget_parts(needed, right);
        }
        for (const TermId term : needed)
            result = diagrams_.branch(term, {}, result, Diagrams::never);
        return result;
    }

    void execute(const Instruction& insn, Registers& registers, std::vector<TermId>& needed) {
        diagrams_.spend(20);
        TermId& target = registers[insn.target];
        if (insn.kind == Instruction::Kind::compute)
            target = terms_.operation(insn.op, target, term_of(insn.operand, registers));
        else if (insn.kind == Instruction::Kind::load)
            target = terms_.load(insn.access, Terms::zero);
        else
            target = terms_.load(insn.access, registers[index_register]);
        if (terms_[target].size > max_term_size)
            throw TooComplex();
        if (insn.kind != Instruction::Kind::compute || divides(insn.op)) {
            forget_parts(needed, target);
            needed.push_back(target);
        }
    }

    void forget_parts(std::vector<TermId>& needed, TermId whole) const {
        std::erase_if(needed, [&](TermId part) { return terms_.contains(whole, part); });
    }

    TermId term_of(const Operand& operand, const Registers& registers) {
        if (operand.kind == Operand::Kind::property)
            return terms_.property(static_cast<Property>(operand.value));
        return operand.kind == Operand::Kind::reg ? registers[operand.value]
                                                  : terms_.constant(operand.value);
    }

    DiagramId compare(Comparison how, TermId left, TermId right, DiagramId yes, DiagramId no) {
        if (how == Comparison::any_bit)
            return equal(terms_.operation(Operator::bit_and, left, right), 0, no, yes);
        if (terms_[right].kind == Term::Kind::constant)
            return compare_with_constant(how, left, terms_[right].value, yes, no);
        if (how == Comparison::equal)
            return equal(terms_.operation(Operator::bit_xor, left, right), 0, yes, no);
        if (how == Comparison::greater)
            return equal(terms_.operation(Operator::greater, left, right), 0, no, yes);
        return equal(terms_.operation(Operator::greater, right, left), 0, yes, no);
    }

    DiagramId compare_with_constant(Comparison how, TermId term, std::uint32_t value, DiagramId yes,
                                    DiagramId no) {
        if (how == Comparison::equal)
            return equal(term, value, yes, no);
        return how == Comparison::greater ? diagrams_.branch(term, {0, value}, no, yes)
                                          : diagrams_.branch(term, {value, max_word}, yes, no);
    }

    /// A test under a prefix mask becomes a range, so subnets of every length share one search.
    DiagramId equal(TermId id, std::uint32_t value, DiagramId yes, DiagramId no) {
        const auto mask = terms_.constant_operand(id, Operator::bit_and);
        const TermId field = terms_[id].left;
        if (mask && terms_[field].kind == Term::Kind::load) {
            const std::uint32_t host_bits = terms_[field].range.high & ~*mask;
            if ((host_bits & (host_bits + 1)) == 0 && (value & ~*mask) == 0)
                return diagrams_.branch(field, {value, value | host_bits}, yes, no);
        }
        return diagrams_.branch(id, Range::exactly(value), yes, no);
    }

    const Program& program_;
    std::vector<std::uint32_t> live_;
    Diagrams& diagrams_;
    Terms& terms_;
    std::map<std::uint32_t, std::optional<DiagramId>> parts_; ///< By their first instruction.
    std::vector<DiagramId> exits_;                            ///< Of the part being lifted.
    std::map<std::pair<std::uint32_t, Registers>, DiagramId> lifted_;
};

} // namespace

std::optional<DiagramId> lift(const Program& program, Diagrams& diagrams) {
    Diagrams drafts(diagrams.terms()); // Most of what is built on the way is of no further use.
    drafts.allow(lift_work_per_instruction * program.size());
    try {
        const DiagramId draft = Lifter(program, drafts).run();
        if (drafts.stats(draft).cost > max_section_cost)
            return std::nullopt;
        return diagrams.adopt(draft, drafts);
    } catch (const TooComplex&) {
        return std::nullopt;
    }
}

} // namespace weir::filters
