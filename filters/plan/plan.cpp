#include "filters/plan/plan.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "filters/plan/lift.hpp"
#include "filters/plan/merge.hpp"
#include "filters/table/tabulate.hpp"

namespace weir::filters {
namespace {

/// How much larger than its lines the diagram for "any line of the set" may be.
constexpr std::size_t max_union_growth = 4;

/// Shapes are described in the untagged view, unless no rule uses that view.
View view_of(const ParsedRules& rules) {
    const auto sees_through = [](const Program& program) {
        return std::ranges::any_of(
            program, [](const Instruction& insn) { return insn.access.view == View::untagged; });
    };
    const auto any_sees_through = [&](const std::vector<Program>& programs) {
        return std::ranges::any_of(programs, sees_through);
    };
    return any_sees_through(rules.marks) || std::ranges::any_of(rules.sets, any_sees_through)
               ? View::untagged
               : View::raw;
}

class Planner {
public:
    explicit Planner(Strategy strategy)
        : strategy_(strategy), diagrams_(plan_.terms), layout_(plan_.tables) {}

    Plan run(const ParsedRules& rules) {
        if (!rules.selector.empty())
            select(rules.selector);
        for (std::size_t bit = 0; bit < rules.marks.size(); ++bit)
            if (const Program& mark = rules.marks[bit]; !mark.empty())
                place(mark, diagram_of(mark), {.marks = 1ULL << bit}, shared_);
        for (const auto& set : rules.sets)
            count(set);
        for (const Shape& shape : common_shapes(view_of(rules)))
            if (!add_shortcut(shape))
                break;
        branch_on(shared_);
        return std::move(plan_);
    }

private:
    /// Goals that the shortcut cannot take are tested before it, for every frame. The others stay
    /// in shared_, for frames of other shapes. Returns whether a further shortcut could be of use.
    bool add_shortcut(const Shape& shape) {
        Tabulation tabulation = tabulate(shared_, shape, diagrams_, layout_, plan_);
        branch_on(tabulation.refused);
        shared_ = std::move(tabulation.taken);
        if (shared_.empty())
            return false;
        const bool has_facts = !tabulation.shortcut.facts.empty();
        Section& section = plan_.sections.emplace_back();
        section.entry = section.add(std::move(tabulation.shortcut));
        return has_facts;
    }

    void branch_on(const std::vector<Goal>& goals) {
        std::vector<Goal> merged;
        std::map<std::size_t, std::vector<Goal>> tallied;
        for (const Goal& goal : goals)
            (goal.tallied_set ? tallied[*goal.tallied_set] : merged).push_back(goal);
        for (auto& [set, lines] : tallied) {
            const Outcome any = lines.back().outcome;
            lines.pop_back();
            start_tally();
            finish_tally(lines, any);
        }
        merge(merged, diagrams_, plan_);
    }

    std::optional<DiagramId> diagram_of(const Program& program) {
        return strategy_ == Strategy::merged ? lift(program, diagrams_) : std::nullopt;
    }

    void select(const Program& selector) {
        if (const auto diagram = diagram_of(selector))
            return merge_selector(*diagram, diagrams_, plan_);
        Section& section = plan_.sections.emplace_back();
        section.entry = section.add(Run{selector, end_of_section, section.add(Discard{})});
    }

    /// A rule with a diagram joins `goals`; any other gets a section of its own.
    void place(const Program& program, std::optional<DiagramId> diagram, const Outcome& outcome,
               std::vector<Goal>& goals) {
        if (diagram)
            return goals.push_back({*diagram, outcome});
        Section& section = plan_.sections.emplace_back();
        section.entry = section.add(Run{program, section.add(effect_of(outcome)), end_of_section});
    }

    Effect effect_of(const Outcome& outcome) {
        Effect effect{.marks = outcome.marks, .matched = outcome.matched};
        if (outcome.figure) {
            effect.slot = static_cast<std::uint32_t>(plan_.slots.size());
            plan_.slots.push_back({{*outcome.figure, 1}});
        }
        return effect;
    }

    void count(const std::vector<Program>& lines) {
        plan_.set_sizes.push_back(lines.size());
        std::vector<std::optional<DiagramId>> diagrams;
        for (const Program& line : lines)
            diagrams.push_back(diagram_of(line));
        const auto any = union_of(diagrams);
        if (!any)
            return count_with_tally(lines, diagrams);
        const bool tallied = diagrams_.stats(*any).cost > max_section_cost;
        const auto set = tallied ? std::optional(plan_.set_sizes.size()) : std::nullopt;
        for (const auto& line : diagrams)
            shared_.push_back(
                {*line, {.figure = next_figure_++, .matched = tallied ? 1U : 0U}, set});
        shared_.push_back({*any, {.figure = next_figure_++}, set});
    }

    /// Without a diagram for "any line", the set runs by itself and tallies its matches.
    void count_with_tally(const std::vector<Program>& lines,
                          const std::vector<std::optional<DiagramId>>& diagrams) {
        start_tally();
        std::vector<Goal> goals;
        for (std::size_t i = 0; i < lines.size(); ++i)
            place(lines[i], diagrams[i], {.figure = next_figure_++, .matched = 1}, goals);
        finish_tally(goals, {.figure = next_figure_++});
    }

    void start_tally() {
        Section& reset = plan_.sections.emplace_back();
        reset.entry = reset.add(Reset{});
    }

    void finish_tally(const std::vector<Goal>& lines, const Outcome& if_any) {
        merge(lines, diagrams_, plan_);
        Section& any = plan_.sections.emplace_back();
        const StepId counted = any.add(effect_of(if_any));
        any.entry =
            any.add(Test{plan_.terms.matched(), {{0, end_of_section}, {max_word, counted}}});
    }

    std::optional<DiagramId> union_of(const std::vector<std::optional<DiagramId>>& lines) {
        std::vector<DiagramId> parts;
        std::size_t cost = 0;
        for (const auto& line : lines) {
            if (!line)
                return std::nullopt;
            parts.push_back(*line);
            cost += diagrams_.stats(*line).cost;
        }
        try {
            diagrams_.allow(4 * max_union_growth * cost);
            const DiagramId any = unite(parts);
            const std::size_t limit = max_union_growth * cost;
            return diagrams_.stats(any).cost <= limit ? std::optional(any) : std::nullopt;
        } catch (const TooComplex&) {
            return std::nullopt;
        }
    }

    DiagramId unite(std::span<const DiagramId> parts) {
        if (parts.size() < 2)
            return parts.empty() ? Diagrams::never : parts.front();
        const DiagramId front = unite(parts.first(parts.size() / 2));
        return diagrams_.either(front, unite(parts.subspan(parts.size() / 2)));
    }

    Strategy strategy_;
    Plan plan_;
    Diagrams diagrams_;
    Layout layout_;
    std::vector<Goal> shared_;
    FigureId next_figure_ = 0;
};

} // namespace

std::vector<std::uint64_t> widths_of(const Test& test, const Terms& terms) {
    const Range possible = terms[test.term].range;
    std::vector<std::uint64_t> widths;
    std::uint64_t first = possible.low;
    for (const Edge& edge : test.edges) {
        const std::uint64_t end = std::uint64_t{std::min(edge.last, possible.high)} + 1;
        widths.push_back(end - first);
        first = end;
    }
    return widths;
}

std::uint32_t typical_of(const Test& test, const Terms& terms) {
    const std::vector<std::uint64_t> widths = widths_of(test, terms);
    std::map<std::uint32_t, std::uint64_t> values;
    for (std::size_t i = 0; i < widths.size(); ++i)
        values[test.edges[i].to] += widths[i];
    return std::ranges::max_element(values, {}, [](auto& place) { return place.second; })->first;
}

Plan make_plan(const ParsedRules& rules, Strategy strategy) {
    return Planner(strategy).run(rules);
}

} // namespace weir::filters
