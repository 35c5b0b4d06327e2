#include "filters/plan/merge.hpp"

#include <algorithm>
#include <limits>
#include <span>

#include "filters/plan/fork.hpp"

namespace weir::filters {
namespace {

constexpr std::size_t merge_work = 200'000;
constexpr std::size_t cost_of_count = 9;
constexpr std::size_t cost_of_sum = 5;

/// A diagram with more edges than this would be copied into the difference of each narrow one
/// that overlaps it, so the two kinds are merged apart.
constexpr std::size_t max_narrow_edges = 32;

/// The goals that share a diagram.
struct Bundle {
    DiagramId diagram = Diagrams::never;
    std::vector<Outcome> outcomes;
    DiagramStats stats;
};

/// Whichever path a frame takes, the effects on it add up to the value of each bundle's diagram,
/// which is 0 or 1. A single effect may add any whole number, so no counter means anything alone.
class SectionBuilder {
public:
    SectionBuilder(std::span<const Bundle> bundles, Diagrams& diagrams, Plan& plan)
        : bundles_(bundles), diagrams_(diagrams), plan_(plan) {}

    /// Throws TooComplex, leaving the plan as it was; but never for a single bundle.
    void run() {
        diagrams_.allow(bundles_.size() > 1 ? merge_work : std::numeric_limits<std::size_t>::max());
        Parts parts;
        for (std::uint32_t i = 0; i < bundles_.size(); ++i)
            parts.push_back({i, bundles_[i].diagram});
        section_.entry = build(parts, end_of_section);
        plan_.sections.push_back(std::move(section_));
        plan_.slots.resize(plan_.slots.size() + slots_.size());
        for (const auto& [coefficients, slot] : slots_)
            plan_.slots[slot] = coefficients;
    }

private:
    /// Steps that add up the parts, and then go to `next`. Paths that have the same work left share
    /// their steps; without that the section would be a tree, and grow exponentially.
    StepId build(const Parts& parts, StepId next) {
        if (parts.empty())
            return next;
        diagrams_.spend(parts.size());
        std::pair key(next, parts);
        if (const auto known = built_.find(key); known != built_.end())
            return known->second;
        Parts constants;
        Parts tests;
        for (const Part& part : parts)
            (diagrams_.is_constant(part.diagram) ? constants : tests).push_back(part);
        const StepId step =
            constants.empty() ? test(tests, next) : effect(constants, build(tests, next));
        return built_[std::move(key)] = step;
    }

    StepId test(const Parts& parts, StepId next) {
        const Fork fork = fork_on_first_term(parts, diagrams_);
        const StepId sequel = build(fork.sequel, next);
        Test test{.term = fork.term, .if_absent = build(fork.if_absent, sequel)};
        for (std::size_t i = 0; i < fork.cuts.size(); ++i)
            extend(test.edges, {fork.cuts[i], build(fork.arms[i], sequel)});
        charge(cost_of(test, plan_.terms));
        return section_.add(std::move(test));
    }

    StepId effect(const Parts& constants, StepId next) {
        Effect effect{.next = next};
        std::vector<Coefficient> coefficients;
        for (const Part& part : constants) {
            const std::int32_t times = diagrams_.value(part.diagram);
            for (const Outcome& outcome : bundles_[part.bundle].outcomes) {
                if (outcome.figure)
                    coefficients.push_back({*outcome.figure, times});
                effect.marks += outcome.marks * static_cast<std::uint64_t>(std::int64_t{times});
                effect.matched += outcome.matched * static_cast<std::uint32_t>(times);
            }
        }
        diagrams_.spend(coefficients.size());
        if (!coefficients.empty()) {
            const auto fresh = static_cast<std::uint32_t>(plan_.slots.size() + slots_.size());
            effect.slot = slots_.try_emplace(std::move(coefficients), fresh).first->second;
        }
        charge(cost_of_count + (effect.marks != 0 ? cost_of_sum : 0) +
               (effect.matched != 0 ? cost_of_sum : 0));
        return section_.add(effect);
    }

    void charge(std::size_t cost) {
        cost_ += cost;
        if (cost_ > max_section_cost && bundles_.size() > 1)
            throw TooComplex();
    }

    std::span<const Bundle> bundles_;
    Diagrams& diagrams_;
    Plan& plan_;
    Section section_;
    std::size_t cost_ = 0;
    std::map<std::pair<StepId, Parts>, StepId> built_;
    std::map<std::vector<Coefficient>, std::uint32_t> slots_;
};

std::vector<Bundle> bundle_up(const std::vector<Goal>& goals, const Diagrams& diagrams) {
    std::vector<Bundle> bundles;
    std::map<DiagramId, std::size_t> places;
    for (const Goal& goal : goals) {
        if (goal.diagram == Diagrams::never)
            continue;
        const auto [place, added] = places.try_emplace(goal.diagram, bundles.size());
        if (added)
            bundles.push_back({goal.diagram, {}, diagrams.stats(goal.diagram)});
        bundles[place->second].outcomes.push_back(goal.outcome);
    }
    return bundles;
}

/// Halving comes to an end, because every single diagram is known to fit in a section.
void merge_or_halve(std::span<const Bundle> bundles, Diagrams& diagrams, Plan& plan) {
    if (bundles.empty())
        return;
    try {
        SectionBuilder(bundles, diagrams, plan).run();
    } catch (const TooComplex&) {
        merge_or_halve(bundles.first(bundles.size() / 2), diagrams, plan);
        merge_or_halve(bundles.subspan(bundles.size() / 2), diagrams, plan);
    }
}

} // namespace

void merge_selector(DiagramId selector, const Diagrams& diagrams, Plan& plan) {
    Section& section = plan.sections.emplace_back();
    std::map<DiagramId, StepId> steps = {{Diagrams::always, end_of_section},
                                         {Diagrams::never, section.add(Discard{})}};
    section.entry =
        diagrams.rebuild(selector, steps, [&](Test test) { return section.add(std::move(test)); });
}

void merge(const std::vector<Goal>& goals, Diagrams& diagrams, Plan& plan) {
    std::vector<Bundle> bundles = bundle_up(goals, diagrams);
    // Rules that test the same terms gain most from each other, so halving keeps them together.
    std::stable_sort(bundles.begin(), bundles.end(), [](const Bundle& a, const Bundle& b) {
        return a.stats.terms < b.stats.terms;
    });
    const auto wide =
        std::stable_partition(bundles.begin(), bundles.end(), [](const Bundle& bundle) {
            return bundle.stats.most_edges <= max_narrow_edges;
        });
    merge_or_halve({bundles.begin(), wide}, diagrams, plan);
    merge_or_halve({wide, bundles.end()}, diagrams, plan);
}

} // namespace weir::filters
