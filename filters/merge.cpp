// The product of N rules such as "source or destination is in my subnet" has N * N leaves. But
// counters are sums, and so a rule f can be taken apart as
//
//     f = usual + (f - usual)
//
// where `usual` is what f comes to for most values of its first term. The usual parts of all rules
// are tested together afterwards, once. The differences are zero but for a few values each, so one
// search finds the few that a frame needs. A difference can be negative; decode() subtracts it.
#include "filters/merge.hpp"

#include <algorithm>
#include <limits>
#include <span>

namespace weir::filters {
namespace {

constexpr std::size_t merge_work = 200'000;
constexpr std::size_t cost_of_count = 9;
constexpr std::size_t cost_of_sum = 5;

/// More constants than this are counted once, rather than as part of every leaf.
constexpr std::size_t max_copied_constants = 8;

/// A diagram with more edges than this would be copied into the difference of each narrow one
/// that overlaps it, so the two kinds are merged apart.
constexpr std::size_t max_narrow_edges = 32;

/// The goals that share a diagram.
struct Bundle {
    DiagramId diagram = Diagrams::never;
    std::vector<Outcome> outcomes;
    Outline outline;
};

/// What is left to add for one bundle.
struct Part {
    std::uint32_t bundle = 0;
    DiagramId diagram = Diagrams::never;

    auto operator<=>(const Part&) const = default;
};
using Parts = std::vector<Part>;

class UnitBuilder {
public:
    UnitBuilder(std::span<const Bundle> bundles, Diagrams& diagrams, Plan& plan)
        : bundles_(bundles), diagrams_(diagrams), plan_(plan) {}

    /// Throws TooComplex, leaving the plan as it was; but never for a single bundle.
    void run() {
        diagrams_.allow(bundles_.size() > 1 ? merge_work : std::numeric_limits<std::size_t>::max());
        Parts parts;
        for (std::uint32_t i = 0; i < bundles_.size(); ++i)
            parts.push_back({i, bundles_[i].diagram});
        unit_.entry = build(parts, end_of_unit);
        plan_.units.push_back(std::move(unit_));
        plan_.slots.resize(plan_.slots.size() + slots_.size());
        for (const auto& [shares, slot] : slots_)
            plan_.slots[slot] = shares;
    }

private:
    /// Steps that add up the parts, and then go to `next`.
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

    [[nodiscard]] TermId first_term(const Part& part) const {
        return diagrams_.top(part.diagram).term;
    }

    StepId test(const Parts& parts, StepId next) {
        TermId term = first_term(parts.front());
        for (const Part& part : parts)
            if (plan_.terms.precedes(first_term(part), term))
                term = first_term(part);
        Parts here;
        Parts later;
        for (const Part& part : parts)
            (first_term(part) == term ? here : later).push_back(part);

        const Parts deferred = worth_deferring(here, later);
        std::copy_if(deferred.begin(), deferred.end(), std::back_inserter(later),
                     [](const Part& part) { return part.diagram != Diagrams::never; });
        std::sort(later.begin(), later.end());
        return branch(here, deferred, build(later, next));
    }

    /// Where the most values of its first term lead.
    [[nodiscard]] DiagramId usual(DiagramId diagram) const {
        const Test& test = diagrams_.top(diagram);
        const std::vector<std::uint64_t> widths = widths_of(test, plan_.terms);
        std::map<DiagramId, std::uint64_t> values;
        for (std::size_t i = 0; i < widths.size(); ++i)
            values[test.edges[i].to] += widths[i];
        return std::max_element(values.begin(), values.end(),
                                [](const auto& a, const auto& b) { return a.second < b.second; })
            ->first;
    }

    /// For each part of `here`, its usual diagram if that can share a later test; else zero.
    [[nodiscard]] Parts worth_deferring(const Parts& here, const Parts& later) const {
        Parts usuals;
        std::map<TermId, std::size_t> users;
        std::size_t constants = 0;
        for (const Part& part : later)
            ++users[first_term(part)];
        for (const Part& part : here) {
            const Part& added = usuals.emplace_back(Part{part.bundle, usual(part.diagram)});
            if (!diagrams_.is_constant(added.diagram))
                ++users[first_term(added)];
            else if (added.diagram != Diagrams::never)
                ++constants;
        }
        for (Part& part : usuals)
            if (diagrams_.is_constant(part.diagram) ? constants <= max_copied_constants
                                                    : users[first_term(part)] < 2)
                part.diagram = Diagrams::never;
        return usuals;
    }

    /// Every place at which one of the parts changes.
    [[nodiscard]] std::vector<std::uint32_t> cuts_of(const Parts& parts) const {
        std::vector<std::uint32_t> cuts;
        for (const Part& part : parts)
            for (const Edge& edge : diagrams_.top(part.diagram).edges)
                cuts.push_back(edge.last);
        diagrams_.spend(cuts.size());
        std::sort(cuts.begin(), cuts.end());
        cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
        return cuts;
    }

    /// Adds the part, less what is deferred, to the arm of each cut where that is not zero.
    void spread(const Part& part, DiagramId deferred, const std::vector<std::uint32_t>& cuts,
                std::vector<Parts>& arms) {
        auto first = cuts.begin();
        for (const Edge& edge : diagrams_.top(part.diagram).edges) {
            const auto end = std::upper_bound(first, cuts.end(), edge.last);
            if (const DiagramId rest = diagrams_.difference(edge.to, deferred);
                rest != Diagrams::never) {
                diagrams_.spend(static_cast<std::size_t>(end - first));
                for (; first != end; ++first)
                    arms[static_cast<std::size_t>(first - cuts.begin())].push_back(
                        {part.bundle, rest});
            }
            first = end;
        }
    }

    StepId branch(const Parts& here, const Parts& deferred, StepId next) {
        Test test{.term = first_term(here.front())};
        const std::vector<std::uint32_t> cuts = cuts_of(here);
        std::vector<Parts> arms(cuts.size());
        Parts if_absent;
        for (std::size_t i = 0; i < here.size(); ++i) {
            spread(here[i], deferred[i].diagram, cuts, arms);
            if (!plan_.terms[test.term].fallible)
                continue;
            const DiagramId rest =
                diagrams_.difference(diagrams_.top(here[i].diagram).if_absent,
                                     diagrams_.without(deferred[i].diagram, test.term));
            if (rest != Diagrams::never)
                if_absent.push_back({here[i].bundle, rest});
        }
        test.if_absent = build(if_absent, next);
        for (std::size_t i = 0; i < cuts.size(); ++i)
            extend(test.edges, {cuts[i], build(arms[i], next)});
        charge(cost_of(test, plan_.terms));
        return unit_.add(std::move(test));
    }

    StepId effect(const Parts& constants, StepId next) {
        Effect effect{.next = next};
        std::vector<Share> shares;
        for (const Part& part : constants) {
            const std::int32_t times = diagrams_.value(part.diagram);
            for (const Outcome& outcome : bundles_[part.bundle].outcomes) {
                if (outcome.figure)
                    shares.push_back({*outcome.figure, times});
                effect.marks += outcome.marks * static_cast<std::uint64_t>(std::int64_t{times});
                effect.matched += outcome.matched * static_cast<std::uint32_t>(times);
            }
        }
        diagrams_.spend(shares.size());
        if (!shares.empty()) {
            const auto fresh = static_cast<std::uint32_t>(plan_.slots.size() + slots_.size());
            effect.slot = slots_.try_emplace(std::move(shares), fresh).first->second;
        }
        charge(cost_of_count + (effect.marks != 0 ? cost_of_sum : 0) +
               (effect.matched != 0 ? cost_of_sum : 0));
        return unit_.add(effect);
    }

    void charge(std::size_t cost) {
        cost_ += cost;
        if (cost_ > max_unit_cost && bundles_.size() > 1)
            throw TooComplex();
    }

    std::span<const Bundle> bundles_;
    Diagrams& diagrams_;
    Plan& plan_;
    Unit unit_;
    std::size_t cost_ = 0;
    std::map<std::pair<StepId, Parts>, StepId> built_;
    std::map<std::vector<Share>, std::uint32_t> slots_;
};

std::vector<Bundle> bundle_up(const std::vector<Goal>& goals, const Diagrams& diagrams) {
    std::vector<Bundle> bundles;
    std::map<DiagramId, std::size_t> places;
    for (const Goal& goal : goals) {
        if (goal.diagram == Diagrams::never)
            continue;
        const auto [place, added] = places.try_emplace(goal.diagram, bundles.size());
        if (added)
            bundles.push_back({goal.diagram, {}, diagrams.outline(goal.diagram)});
        bundles[place->second].outcomes.push_back(goal.outcome);
    }
    return bundles;
}

void merge_or_halve(std::span<const Bundle> bundles, Diagrams& diagrams, Plan& plan) {
    if (bundles.empty())
        return;
    try {
        UnitBuilder(bundles, diagrams, plan).run();
    } catch (const TooComplex&) {
        merge_or_halve(bundles.first(bundles.size() / 2), diagrams, plan);
        merge_or_halve(bundles.subspan(bundles.size() / 2), diagrams, plan);
    }
}

StepId copy_tests(DiagramId id, const Diagrams& diagrams, Unit& unit,
                  std::map<DiagramId, StepId>& steps) {
    if (const auto known = steps.find(id); known != steps.end())
        return known->second;
    Test test = diagrams.top(id);
    test.if_absent = copy_tests(test.if_absent, diagrams, unit, steps);
    for (Edge& edge : test.edges)
        edge.to = copy_tests(edge.to, diagrams, unit, steps);
    return steps[id] = unit.add(std::move(test));
}

} // namespace

void merge_selector(DiagramId selector, const Diagrams& diagrams, Plan& plan) {
    Unit& unit = plan.units.emplace_back();
    std::map<DiagramId, StepId> steps = {{Diagrams::always, end_of_unit},
                                         {Diagrams::never, unit.add(Discard{})}};
    unit.entry = copy_tests(selector, diagrams, unit, steps);
}

void merge(const std::vector<Goal>& goals, Diagrams& diagrams, Plan& plan) {
    std::vector<Bundle> bundles = bundle_up(goals, diagrams);
    // Rules that test the same terms gain most from each other, so halving keeps them together.
    std::stable_sort(bundles.begin(), bundles.end(), [](const Bundle& a, const Bundle& b) {
        return a.outline.terms < b.outline.terms;
    });
    const auto wide =
        std::stable_partition(bundles.begin(), bundles.end(), [](const Bundle& bundle) {
            return bundle.outline.most_edges <= max_narrow_edges;
        });
    merge_or_halve({bundles.begin(), wide}, diagrams, plan);
    merge_or_halve({wide, bundles.end()}, diagrams, plan);
}

} // namespace weir::filters
