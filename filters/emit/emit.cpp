// Writes each section's steps as eBPF, and packs the sections into pieces. A bounds check or an
// index is left out if every path to that step has already worked it out.
#include "filters/emit/emit.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "filters/emit/machine.hpp"

namespace weir::filters {
namespace {

/// Each operation holds a temporary while its right side is worked out. A test may join two terms.
constexpr std::size_t term_temporaries = max_term_size / 2 + 1;
constexpr std::size_t kept_indexes = machine::temporaries - term_temporaries;

/// What holds on every path to a place.
struct Facts {
    std::array<std::uint64_t, 2> captured{}; ///< At least this many bytes, in each view.
    std::uint32_t indexes = 0;               ///< A bit for each index that is in its temporary.
    std::optional<TermId> staged;            ///< The field in machine::staging.

    void meet(const Facts& other) {
        captured = {std::min(captured[0], other.captured[0]),
                    std::min(captured[1], other.captured[1])};
        indexes &= other.indexes;
        if (staged != other.staged)
            staged.reset();
    }
};

class SectionEmitter {
public:
    SectionEmitter(const Terms& terms, Ending ending) : terms_(terms), ending_(ending) {}

    CodeBlock run(const Section& section) {
        on_arrival_.resize(section.steps.size());
        for (std::size_t i = 0; i < section.steps.size(); ++i)
            labels_.push_back(out_.label());
        out_.jump(towards(section.entry));
        for (std::size_t i = section.steps.size(); i-- > 0;) {
            facts_ = on_arrival_[i].value_or(Facts{});
            out_.bind(labels_[i]);
            std::visit([this](const auto& step) { emit(step); }, section.steps[i]);
        }
        return out_.finish();
    }

private:
    /// The step's label, for a jump from here.
    Label towards(StepId step) {
        std::optional<Facts>& known = on_arrival_[step];
        (known ? *known : known.emplace(facts_)).meet(facts_);
        return labels_[step];
    }

    void emit(const End& /*end*/) {}
    void emit(const Discard& /*discard*/) { out_.exit(ending_.exit_code); }

    void emit(const Reset& /*reset*/) {
        out_.store(machine::matched, 0U);
        out_.jump(towards(end_of_section));
    }

    void emit(const Shortcut& shortcut) {
        emit_shortcut(out_, shortcut, towards(end_of_section));
        machine::leave(out_, STAGE_COUNT, ending_);
    }

    void emit(const Run& run) {
        facts_ = {}; // A Program overwrites the temporaries and the staging register.
        emit_program(out_, run.program, towards(run.if_match), towards(run.otherwise));
    }

    void emit(const Test& test) {
        if_absent_ = test.if_absent;
        if (const auto mask = terms_.constant_operand(test.term, Operator::bit_and))
            evaluate_masked(terms_[test.term].left, *mask);
        else
            evaluate(test.term, 0);
        for (const Edge& edge : test.edges)
            towards(edge.to);
        emit_search(out_, test, terms_, labels_);
    }

    void emit(const Effect& effect) {
        if (effect.slot)
            machine::count(out_, *effect.slot);
        machine::add_to(out_, machine::marks, effect.marks);
        machine::add_to(out_, machine::matched, effect.matched);
        out_.jump(towards(effect.next));
    }

    /// Keeps the unmasked field in a register, since tests of its other bits often follow.
    void evaluate_masked(TermId field, std::uint32_t mask) {
        if (facts_.staged == field) {
            out_.alu32(BPF_MOV, machine::value, machine::staging);
        } else {
            evaluate(field, 0);
            out_.alu32(BPF_MOV, machine::staging, machine::value);
            facts_.staged = field;
        }
        out_.alu32(BPF_AND, machine::value, mask);
    }

    /// Leaves the term in machine::value. Temporaries below `busy` are in use.
    void evaluate(TermId id, std::size_t busy) {
        if (const auto kept = kept_index(id); kept && (facts_.indexes >> *kept & 1) != 0)
            return out_.load(machine::value, machine::temporary(term_temporaries + *kept));
        const Term& term = terms_[id];
        switch (term.kind) {
        case Term::Kind::constant:
            return out_.alu32(BPF_MOV, machine::value, term.value);
        case Term::Kind::property:
            return out_.load(machine::value, machine::property(term.value));
        case Term::Kind::matched:
            return out_.load(machine::value, machine::matched);
        case Term::Kind::load:
            return term.left == Terms::zero ? load(term.access) : load_indexed(term, busy);
        case Term::Kind::operation:
            return operate(term, busy);
        }
    }

    void load(const Access& access) {
        const std::uint64_t end = std::uint64_t{access.offset} + access.size;
        std::uint64_t& captured = facts_.captured[static_cast<std::size_t>(access.view)];
        if (end > captured)
            machine::guard(out_, access, towards(if_absent_));
        captured = std::max(captured, end);
        machine::read(out_, machine::value, access);
    }

    void load_indexed(const Term& term, std::size_t busy) {
        evaluate(term.left, busy);
        keep(term.left);
        machine::read_indexed(out_, term.access, towards(if_absent_));
    }

    void operate(const Term& term, std::size_t busy) {
        RegOrImm right = terms_[term.right].value;
        if (terms_[term.right].kind == Term::Kind::constant) {
            evaluate(term.left, busy);
        } else {
            evaluate(term.left, busy);
            out_.store(machine::temporary(busy), machine::value);
            evaluate(term.right, busy + 1);
            out_.alu32(BPF_MOV, machine::operand, machine::value);
            out_.load(machine::value, machine::temporary(busy));
            right = machine::operand;
        }
        const Label if_absent = divides(term.op) ? towards(if_absent_) : labels_[if_absent_];
        machine::compute(out_, term.op, machine::value, right, if_absent);
    }

    [[nodiscard]] std::optional<std::size_t> kept_index(TermId id) const {
        const auto found = std::find(indexes_.begin(), indexes_.end(), id);
        if (found == indexes_.end())
            return std::nullopt;
        return static_cast<std::size_t>(found - indexes_.begin());
    }

    /// Saves an index, such as the IPv4 header's length, for the loads that follow.
    void keep(TermId index) {
        if (!kept_index(index) && indexes_.size() < kept_indexes)
            indexes_.push_back(index);
        if (const auto kept = kept_index(index); kept && (facts_.indexes >> *kept & 1) == 0) {
            out_.store(machine::temporary(term_temporaries + *kept), machine::value);
            facts_.indexes |= 1U << *kept;
        }
    }

    const Terms& terms_;
    Ending ending_;
    Assembler out_;
    std::vector<Label> labels_;
    std::vector<std::optional<Facts>> on_arrival_;
    std::vector<TermId> indexes_;
    Facts facts_;
    StepId if_absent_ = end_of_section;
};

// The verifier keeps at most 8192 branches pending, and visits at most a million instructions,
// many of them several times.
constexpr std::size_t max_piece_branch_depth = 8000;
constexpr std::size_t max_piece_instructions = 60'000;

void append_block(CodeBlock& whole, const CodeBlock& part) {
    whole.code.insert(whole.code.end(), part.code.begin(), part.code.end());
    whole.branch_depth += part.branch_depth;
    whole.falls_through = part.falls_through;
}

bool fits(const CodeBlock& whole, const CodeBlock& part) {
    return whole.branch_depth + part.branch_depth <= max_piece_branch_depth &&
           whole.code.size() + part.code.size() <= max_piece_instructions;
}

std::vector<CodeBlock> pack_sections(const Plan& plan, Ending ending) {
    std::vector<CodeBlock> bodies;
    for (const Section& section : plan.sections) {
        const CodeBlock block = SectionEmitter(plan.terms, ending).run(section);
        if (!fits({}, block))
            throw ExpressionError("it is too complex for the kernel; split it into several lines");
        if (bodies.empty() || !fits(bodies.back(), block))
            bodies.emplace_back();
        append_block(bodies.back(), block);
        if (bodies.size() > MAX_FILTER_PIECES)
            throw ExpressionError(
                fmt::format("together the expressions need more than the {} programs that the "
                            "kernel can chain; remove some, starting with any `protochain`, "
                            "`geneve` or long arithmetic",
                            MAX_FILTER_PIECES));
        if (!block.falls_through)
            break; // The selector takes nothing, or a shortcut takes everything.
    }
    return bodies;
}

Piece make_piece(const CodeBlock& body, std::uint32_t next_stage, Ending ending) {
    Assembler prologue;
    machine::enter(prologue, ending.exit_code);
    CodeBlock piece = prologue.finish();
    append_block(piece, body);
    if (body.falls_through) {
        Assembler epilogue;
        machine::leave(epilogue, next_stage, ending);
        append_block(piece, epilogue.finish());
    }
    return piece.code;
}

} // namespace

std::vector<Piece> emit_pieces(const Plan& plan, Ending ending) {
    const std::vector<CodeBlock> bodies = pack_sections(plan, ending);
    std::vector<Piece> pieces;
    for (std::uint32_t i = 0; i < bodies.size(); ++i) {
        const std::uint32_t next =
            i + 1 < bodies.size() ? STAGE_FIRST_PIECE + i + 1 : std::size_t{STAGE_COUNT};
        pieces.push_back(make_piece(bodies[i], next, ending));
    }
    return pieces;
}

} // namespace weir::filters
