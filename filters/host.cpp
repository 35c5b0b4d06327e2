#include "filters/host.hpp"

#include "filters/interpret.hpp"

namespace weir::filters {

Verdict follow(const Plan& plan, const FrameView& frame, std::span<counter> slots) {
    const FrameReader reader(frame);
    Verdict verdict;
    std::uint32_t matched = 0;
    for (const Unit& unit : plan.units)
        for (StepId at = unit.entry; at != end_of_unit;) {
            const Step& step = unit.steps[at];
            if (const auto* run = std::get_if<Run>(&step)) {
                at = interpret(run->program, reader) ? run->if_match : run->otherwise;
            } else if (const auto* test = std::get_if<Test>(&step)) {
                at = test->edges[matched == 0 ? 0 : 1].to;
            } else if (const auto* effect = std::get_if<Effect>(&step)) {
                if (effect->slot) {
                    slots[*effect->slot].packets += frame.weight.packets;
                    slots[*effect->slot].bytes += frame.weight.bytes;
                }
                verdict.marks += effect->marks;
                matched += effect->matched;
                at = effect->next;
            } else if (std::holds_alternative<Reset>(step)) {
                matched = 0;
                at = end_of_unit;
            } else {
                return {.selected = false};
            }
        }
    return verdict;
}

} // namespace weir::filters
