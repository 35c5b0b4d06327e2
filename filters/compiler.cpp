#include "filters/compiler.hpp"

#include <algorithm>
#include <numeric>

#include "filters/emit/emit.hpp"
#include "filters/front/parse.hpp"
#include "filters/host/walk.hpp"

namespace weir::filters {
namespace {

std::uint32_t reach_of_all(const ParsedRules& rules) {
    std::uint32_t reach = reach_of(rules.selector);
    for (const auto& set : rules.sets)
        for (const Program& line : set)
            reach = std::max(reach, reach_of(line));
    for (const Program& mark : rules.marks)
        reach = std::max(reach, reach_of(mark));
    return reach;
}

std::vector<counter> figures_of(const Plan& plan, std::span<const counter> slots) {
    std::vector<counter> figures(
        std::accumulate(plan.set_sizes.begin(), plan.set_sizes.end(), plan.set_sizes.size()));
    for (std::size_t slot = 0; slot < plan.slots.size(); ++slot) {
        if (slots[slot].packets == 0 && slots[slot].bytes == 0)
            continue;
        for (const Coefficient& coefficient : plan.slots[slot]) {
            const auto times = static_cast<std::uint64_t>(std::int64_t{coefficient.times});
            figures[coefficient.figure].packets += times * slots[slot].packets;
            figures[coefficient.figure].bytes += times * slots[slot].bytes;
        }
    }
    return figures;
}

} // namespace

struct Classifier::Compiled {
    Compiled(const ParsedRules& rules, Strategy strategy)
        : plan(make_plan(rules, strategy)), walk(plan), reach(reach_of_all(rules)) {}

    Plan plan;
    UserSpacePlan walk;
    std::uint32_t reach;
};

Classifier::Classifier(const Rules& rules, const Dialect& dialect, Strategy strategy)
    : Classifier(parse(rules, dialect), strategy) {}

Classifier::Classifier(const ParsedRules& rules, Strategy strategy)
    : compiled_(std::make_shared<const Compiled>(rules, strategy)) {}

std::uint32_t Classifier::reach() const {
    return compiled_->reach;
}

std::size_t Classifier::counter_slots() const {
    return std::max<std::size_t>(compiled_->plan.slots.size(), 1); // A map's value has a size.
}

std::span<const std::uint8_t> Classifier::tables() const {
    return compiled_->plan.tables;
}

std::vector<SetCounts> Classifier::decode(std::span<const counter> slots, counter total) const {
    const std::vector<counter> figures = figures_of(compiled_->plan, slots);
    std::vector<SetCounts> sets;
    auto first = figures.begin();
    for (const std::size_t size : compiled_->plan.set_sizes) {
        const auto any = first + static_cast<std::ptrdiff_t>(size);
        sets.push_back({{first, any}, {total.packets - any->packets, total.bytes - any->bytes}});
        first = any + 1;
    }
    return sets;
}

Verdict Classifier::classify(const FrameView& frame, std::span<counter> slots) const {
    return compiled_->walk.classify(frame, slots);
}

std::vector<Piece> Classifier::emit(Ending ending) const {
    return emit_pieces(compiled_->plan, ending);
}

} // namespace weir::filters
