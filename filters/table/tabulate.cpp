#include "filters/table/tabulate.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "filters/table/grouping.hpp"

namespace weir::filters {
namespace {

/// While digits have at most this many combinations, their scaled values fit in tables of bytes.
constexpr std::uint32_t max_run_product = 256;

/// A function of a field. Its edges lead to numbers.
struct Mapping {
    TermId field = 0;
    std::vector<Edge> edges;
};

/// Turns a grouping into look-ups.
class ShortcutBuilder {
public:
    ShortcutBuilder(const Forest& forest, Layout& layout, Plan& plan)
        : forest_(forest), layout_(layout), plan_(plan), terms_(plan.terms) {}

    /// Throws TooComplex before it has changed the plan.
    Shortcut run(const Shape& shape, const Premises& premises, const Grouping& grouping) {
        std::vector<Cells> cells;
        for (const Group& group : grouping.groups)
            cells.push_back(cells_of(group, digits_of(group), forest_));
        add_premises(shape, premises);
        for (const Cascade& cascade : grouping.cascades)
            add_cascade(cascade);
        keep_shared_classes(grouping);
        for (std::size_t i = 0; i < cells.size(); ++i)
            add_grid({.digits = index_of(grouping.groups[i])}, std::move(cells[i]));
        return std::move(shortcut_);
    }

private:
    struct Kept {
        Key key;
        Partition classes;
    };

    /// Fields with few classes, such as the protocol, come first, so busy counters lie together.
    static std::vector<TermId> digits_of(const Group& group) {
        std::vector<TermId> fields;
        for (const auto& entry : group.classes)
            fields.push_back(entry.first);
        std::stable_sort(fields.begin(), fields.end(), [&](TermId a, TermId b) {
            return group.classes.at(a).size() < group.classes.at(b).size();
        });
        return fields;
    }

    void add_premises(const Shape& shape, const Premises& premises) {
        shortcut_.captured = premises.captured;
        for (const std::size_t number : premises.facts)
            shortcut_.facts.push_back(shape.facts[number]);
        shortcut_.properties.assign(premises.properties.begin(), premises.properties.end());
        for (const auto& [load, values] : premises.rare)
            shortcut_.exclusions.push_back(
                {index_of(terms_[load]), terms_[load].access, {values.begin(), values.end()}});
    }

    Lookup index_of(const Term& load) {
        if (load.left == Terms::zero)
            return {};
        std::vector<std::uint16_t> offsets;
        for (std::uint32_t byte = 0; byte <= Range::of_bytes(1).high; ++byte)
            offsets.push_back(static_cast<std::uint16_t>(value_from(terms_, load.left, byte)));
        return layout_.of_key({.access = terms_[source_of(terms_, load.left)].access}, offsets);
    }

    /// A wide field that several look-ups need goes through its large tables only once. Its class
    /// is *kept*, and each of those look-ups then needs only a small table.
    void keep_shared_classes(const Grouping& grouping) {
        std::map<TermId, std::vector<Partition>> uses;
        for (const Group& group : grouping.groups)
            for (const auto& [field, classes] : group.classes)
                uses[field].push_back(classes);
        for (const auto& [field, partitions] : uses)
            if (partitions.size() > 1 && terms_[field].access.size != 1 &&
                shortcut_.kept.size() < max_kept_classes)
                keep(field, Partition::common(partitions));
    }

    void keep(TermId field, Partition classes) {
        const Key key{Key::Origin::kept,
                      {.size = 2, .offset = static_cast<std::uint32_t>(shortcut_.kept.size())}};
        shortcut_.kept.push_back(layout_.of_field(terms_, field, classes.edges()));
        kept_.emplace(field, Kept{key, std::move(classes)});
    }

    Lookup lookup_of(const Mapping& mapping) {
        const auto found = kept_.find(mapping.field);
        if (found == kept_.end())
            return layout_.of_field(terms_, mapping.field, mapping.edges);
        const Kept& kept = found->second;
        std::vector<std::uint16_t> entries;
        for (std::uint32_t number = 0; number < kept.classes.size(); ++number)
            entries.push_back(static_cast<std::uint16_t>(
                follow_edges(mapping.edges, kept.classes.lowest(number))));
        return layout_.of_key(kept.key, entries);
    }

    /// The tables of neighbouring small digits hold values that are already scaled, so that the
    /// whole run needs only one multiplication.
    std::vector<Digit> index_of(const Group& group) {
        const std::vector<TermId> fields = digits_of(group);
        std::vector<Digit> digits(fields.size());
        std::uint32_t weight = 1;
        for (std::size_t i = fields.size(); i-- > 0;) {
            const Partition& classes = group.classes.at(fields[i]);
            if (weight > 1 && weight * classes.size() > max_run_product)
                digits[i + 1].scale = std::exchange(weight, 1);
            Mapping mapping{fields[i], classes.edges()};
            for (Edge& edge : mapping.edges)
                edge.to *= weight;
            digits[i].lookup = lookup_of(mapping);
            weight *= classes.size();
        }
        return digits;
    }

    void add_cascade(const Cascade& cascade) {
        std::map<TermId, std::uint32_t> kept;
        for (const auto& [field, classes] : cascade.classes) {
            std::vector<Edge> edges = classes.edges();
            for (Edge& edge : edges)
                ++edge.to; // See SparseEntry.
            kept[field] = shortcut_.kept.size();
            shortcut_.kept.push_back(layout_.of_field(terms_, field, edges));
        }
        for (const SparseTrie& trie : cascade.tries) {
            SparseLookup lookup = trie.levels.empty() ? SparseLookup{} : layout_.of_trie(trie);
            for (const SparseTrie::Level& level : trie.levels)
                lookup.steps.push_back({kept.at(level.field), level.is_dense()});
            add_grid({.trie = std::move(lookup)}, trie.cells);
        }
    }

    void add_grid(Grid grid, Cells cells) {
        grid.first_slot = plan_.slots.size();
        grid.slots = cells.slots.size();
        if (std::ranges::any_of(cells.marks, [](std::uint64_t marks) { return marks != 0; }))
            grid.marks = layout_.add_marks(cells.marks);
        std::move(cells.slots.begin(), cells.slots.end(), std::back_inserter(plan_.slots));
        shortcut_.grids.push_back(std::move(grid));
    }

    const Forest& forest_;
    Layout& layout_;
    Plan& plan_;
    const Terms& terms_;
    Shortcut shortcut_;
    std::map<TermId, Kept> kept_;
};

/// Decides which goals the tables take.
class Admission {
public:
    Admission(const std::vector<Goal>& goals, const Shape& shape, const Diagrams& diagrams,
              Forest& forest)
        : goals_(goals), forest_(forest) {
        Premises so_far;
        for (const Goal& goal : goals) {
            auto& restriction =
                restrictions_.emplace_back(restrict_to(shape, goal.diagram, diagrams, forest));
            if (restriction && !restriction->premises.rare.empty() &&
                !has_room(so_far, restriction->premises))
                restriction.reset();
        }
    }

    /// Refuses goals until the rest fit.
    Grouping settle() {
        complete_refusals();
        Grouping grouping = group_taken();
        while (complete_refusals())
            grouping = group_taken();
        return grouping;
    }

    [[nodiscard]] bool takes(std::size_t goal) const { return restrictions_[goal].has_value(); }

    [[nodiscard]] Premises premises() const {
        Premises all;
        for (const auto& restriction : restrictions_)
            if (restriction)
                all.add(restriction->premises);
        return all;
    }

private:
    static bool has_room(Premises& so_far, const Premises& more) {
        Premises joint = so_far;
        joint.add(more);
        if (joint.rare_values() > max_rare_values)
            return false;
        so_far = std::move(joint);
        return true;
    }

    Grouping group_taken() {
        std::vector<Member> members;
        for (std::size_t i = 0; i < goals_.size(); ++i)
            if (const auto& restriction = restrictions_[i])
                members.push_back({restriction->tree, goals_[i].outcome, i});
        Grouping grouping = group_members(members, forest_);
        for (const Member& member : grouping.refused)
            restrictions_[member.goal].reset();
        return grouping;
    }

    /// A tallied set must be taken whole or not at all. Returns whether that refused any more.
    bool complete_refusals() {
        std::set<std::optional<std::size_t>> broken;
        for (std::size_t i = 0; i < goals_.size(); ++i)
            if (!takes(i) && goals_[i].tallied_set)
                broken.insert(goals_[i].tallied_set);
        bool changed = false;
        for (std::size_t i = 0; i < goals_.size(); ++i)
            if (takes(i) && broken.contains(goals_[i].tallied_set)) {
                restrictions_[i].reset();
                changed = true;
            }
        return changed;
    }

    const std::vector<Goal>& goals_;
    Forest& forest_;
    std::vector<std::optional<Restriction>> restrictions_;
};

} // namespace

Tabulation tabulate(const std::vector<Goal>& goals, const Shape& shape, const Diagrams& diagrams,
                    Layout& layout, Plan& plan) {
    Forest forest(plan.terms);
    Admission admission(goals, shape, diagrams, forest);
    const Grouping grouping = admission.settle();
    Tabulation result;
    try {
        result.shortcut =
            ShortcutBuilder(forest, layout, plan).run(shape, admission.premises(), grouping);
    } catch (const TooComplex&) {
        return {.refused = goals};
    }
    for (std::size_t i = 0; i < goals.size(); ++i)
        (admission.takes(i) ? result.taken : result.refused).push_back(goals[i]);
    return result;
}

} // namespace weir::filters
