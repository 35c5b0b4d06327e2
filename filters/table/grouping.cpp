#include "filters/table/grouping.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace weir::filters {
namespace {

constexpr std::size_t max_groups = 12;

/// Each CPU has these counters in both generations, and user space reads them every second.
constexpr std::uint64_t max_shape_slots = 48'000;

/// This bounds the tables' memory, and keeps the numbers of classes and rows within 16 bits.
constexpr std::size_t max_shape_edges = 60'000;

bool within_limits(const Grouping& grouping) {
    std::uint64_t slots = 0;
    std::size_t edges = 0;
    for (const Group& group : grouping.groups) {
        slots += combinations(group.classes);
        for (const auto& entry : group.classes)
            edges += entry.second.edges().size();
    }
    for (const auto& [left, right] : grouping.inequalities)
        edges += left.edges.size() + right.edges.size();
    return grouping.groups.size() + grouping.inequalities.size() <= max_groups &&
           slots <= max_shape_slots && edges <= max_shape_edges;
}

/// Joins the group that needs the fewest further look-ups for it, and then the fewest counters.
void join_or_append(std::vector<Group>& groups, Group group) {
    if (group.members.empty())
        return;
    Group* best = nullptr;
    std::pair<std::size_t, std::uint64_t> lowest;
    for (Group& host : groups) {
        Classes joint = host.classes;
        refine(joint, group.classes);
        const std::pair cost(joint.size() - host.classes.size(), combinations(joint));
        const std::uint64_t apart = combinations(host.classes) + combinations(group.classes);
        if (cost.second <= std::max(modest_grid, apart) && (best == nullptr || cost < lowest)) {
            best = &host;
            lowest = cost;
        }
    }
    if (best == nullptr)
        return groups.push_back(std::move(group));
    refine(best->classes, group.classes);
    best->members.insert(best->members.end(), group.members.begin(), group.members.end());
}

/// The grouping with one more group in it, if there is room.
std::optional<Grouping> extended(const Grouping& grouping, Group group, Forest& forest) {
    const std::uint64_t slots = combinations(group.classes);
    auto separation = slots > modest_grid ? separate(group, forest) : std::nullopt;
    if (!separation && slots > largest_grid)
        return std::nullopt;
    Grouping larger = grouping;
    if (separation) {
        larger.inequalities.emplace_back(std::move(separation->left), std::move(separation->right));
        for (Group& part : separation->groups)
            join_or_append(larger.groups, std::move(part));
    } else {
        join_or_append(larger.groups, std::move(group));
    }
    return within_limits(larger) ? std::optional(std::move(larger)) : std::nullopt;
}

/// The members that test the same fields, by their numbers; the commonest kind first.
std::vector<std::vector<std::size_t>> kinds_of(const std::vector<Member>& members,
                                               const Forest& forest) {
    std::map<std::set<TermId>, std::size_t> places;
    std::vector<std::vector<std::size_t>> kinds;
    for (std::size_t number = 0; number < members.size(); ++number) {
        std::set<TermId> fields;
        for (const TreeId test : forest.tests_of(members[number].tree))
            fields.insert(forest[test].field);
        const auto [place, added] = places.try_emplace(std::move(fields), kinds.size());
        (added ? kinds.emplace_back() : kinds[place->second]).push_back(number);
    }
    std::stable_sort(kinds.begin(), kinds.end(),
                     [](const auto& a, const auto& b) { return a.size() > b.size(); });
    return kinds;
}

} // namespace

Grouping group_members(const std::vector<Member>& members, Forest& forest) {
    Grouping grouping;
    for (const std::vector<std::size_t>& kind : kinds_of(members, forest)) {
        std::vector<Member> alike;
        alike.reserve(kind.size());
        for (const std::size_t number : kind)
            alike.push_back(members[number]);
        if (auto larger = extended(grouping, {std::move(alike), forest}, forest))
            grouping = std::move(*larger);
        else
            grouping.refused.insert(grouping.refused.end(), kind.begin(), kind.end());
    }
    return grouping;
}

} // namespace weir::filters
