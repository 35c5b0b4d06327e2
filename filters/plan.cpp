#include "filters/plan.hpp"

namespace weir::filters {
namespace {

class Planner {
public:
    Plan run(const Programs& programs) {
        if (!programs.selector.empty())
            select(programs.selector);
        for (std::size_t bit = 0; bit < programs.marks.size(); ++bit)
            if (!programs.marks[bit].empty())
                run_rule(programs.marks[bit], {.marks = 1ULL << bit});
        for (const auto& set : programs.sets)
            count(set);
        return std::move(plan_);
    }

private:
    void select(const Program& selector) {
        Unit& unit = plan_.units.emplace_back();
        unit.entry = unit.add(Run{selector, end_of_unit, unit.add(Discard{})});
    }

    void run_rule(const Program& program, const Effect& effect) {
        Unit& unit = plan_.units.emplace_back();
        unit.entry = unit.add(Run{program, unit.add(effect), end_of_unit});
    }

    std::uint32_t next_slot() {
        const auto slot = static_cast<std::uint32_t>(plan_.slots.size());
        plan_.slots.push_back({{slot, 1}});
        return slot;
    }

    void count(const std::vector<Program>& lines) {
        plan_.set_sizes.push_back(lines.size());
        Unit& reset = plan_.units.emplace_back();
        reset.entry = reset.add(Reset{});
        for (const Program& line : lines)
            run_rule(line, {.slot = next_slot(), .matched = 1});
        Unit& any = plan_.units.emplace_back();
        const StepId counted = any.add(Effect{.slot = next_slot()});
        any.entry = any.add(Test{plan_.terms.matched(), {{0, end_of_unit}, {max_word, counted}}});
    }

    Plan plan_;
};

} // namespace

Plan make_plan(const Programs& programs, Strategy /*strategy*/) {
    return Planner().run(programs);
}

} // namespace weir::filters
