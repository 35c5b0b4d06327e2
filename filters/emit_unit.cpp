#include "filters/emit.hpp"
#include "filters/machine.hpp"

namespace weir::filters {
namespace {

class UnitEmitter {
public:
    explicit UnitEmitter(std::int32_t exit_code) : exit_code_(exit_code) {}

    Fragment run(const Unit& unit) {
        for (std::size_t i = 0; i < unit.steps.size(); ++i)
            labels_.push_back(out_.label());
        out_.jump(labels_[unit.entry]);
        for (std::size_t i = unit.steps.size(); i-- > 0;) {
            out_.bind(labels_[i]);
            std::visit([this](const auto& step) { emit(step); }, unit.steps[i]);
        }
        return out_.finish();
    }

private:
    void emit(const End& /*end*/) {}
    void emit(const Discard& /*discard*/) { out_.exit(exit_code_); }

    void emit(const Reset& /*reset*/) {
        out_.store(machine::matched, 0U);
        out_.jump(labels_[end_of_unit]);
    }

    void emit(const Run& run) {
        emit_program(out_, run.program, labels_[run.if_match], labels_[run.otherwise]);
    }

    void emit(const Test& test) {
        out_.load(machine::value, machine::matched);
        for (const Edge& edge : test.edges)
            out_.jump32(BPF_JLE, machine::value, edge.last, labels_[edge.to]);
        out_.jump(labels_[test.if_absent]);
    }

    void emit(const Effect& effect) {
        if (effect.slot)
            machine::count(out_, machine::counters, *effect.slot * sizeof(counter));
        add_to(machine::marks, effect.marks);
        add_to(machine::matched, effect.matched);
        out_.jump(labels_[effect.next]);
    }

    void add_to(Memory sum, std::uint64_t amount) {
        if (amount == 0)
            return;
        out_.load(machine::operand, sum);
        out_.load_wide(machine::spare, amount);
        out_.alu64(BPF_ADD, machine::operand, machine::spare);
        out_.store(sum, machine::operand);
    }

    std::int32_t exit_code_;
    Assembler out_;
    std::vector<Label> labels_;
};

} // namespace

Fragment emit_unit(const Terms& /*terms*/, const Unit& unit, std::int32_t exit_code) {
    return UnitEmitter(exit_code).run(unit);
}

} // namespace weir::filters
