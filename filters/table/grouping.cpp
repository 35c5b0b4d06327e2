#include "filters/table/grouping.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <set>

namespace weir::filters {
namespace {

constexpr std::size_t max_groups = 12;

/// Each CPU has these counters in both generations, and user space reads them every second.
constexpr std::uint64_t max_shape_slots = 48'000;

/// This bounds the tables' memory, and keeps the numbers of classes and rows within 16 bits.
constexpr std::size_t max_shape_edges = 60'000;

/// A trie's entries take 8 bytes, and the gaps between them about as much again.
constexpr std::size_t max_trie_entries = 500'000;

/// Each field of a cascade needs a kept class. A few are left for the grids.
constexpr std::size_t max_cascade_fields = max_kept_classes - 4;

/// An attempt at a cascade that fails may take a second.
constexpr int max_cascade_attempts = 6;

std::size_t edges_of(const Classes& classes) {
    std::size_t edges = 0;
    for (const auto& [field, partition] : classes)
        edges += partition.edges().size();
    return edges;
}

bool within_limits(const Grouping& grouping) {
    std::uint64_t slots = 0;
    std::size_t edges = 0, fields = 0, entries = 0;
    for (const Group& group : grouping.groups) {
        slots += combinations(group.classes);
        edges += edges_of(group.classes);
    }
    for (const Cascade& cascade : grouping.cascades) {
        fields += cascade.classes.size();
        edges += edges_of(cascade.classes);
        for (const SparseTrie& trie : cascade.tries) {
            slots += trie.cells.slots.size();
            entries += trie.entries();
        }
    }
    return grouping.groups.size() <= max_groups && slots <= max_shape_slots &&
           edges <= max_shape_edges && fields <= max_cascade_fields && entries <= max_trie_entries;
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
        if (cost.second <= largest_grid && (best == nullptr || cost < lowest)) {
            best = &host;
            lowest = cost;
        }
    }
    if (best == nullptr)
        return groups.push_back(std::move(group));
    refine(best->classes, group.classes);
    best->members.insert(best->members.end(), group.members.begin(), group.members.end());
}

std::set<TermId> fields_of(const Member& member, const Forest& forest) {
    std::set<TermId> fields;
    for (const TreeId test : forest.tests_of(member.tree))
        fields.insert(forest[test].field);
    return fields;
}

/// The members that test the same fields; the commonest kind first.
std::vector<std::vector<Member>> kinds_of(const std::vector<Member>& members,
                                          const Forest& forest) {
    std::map<std::set<TermId>, std::size_t> places;
    std::vector<std::vector<Member>> kinds;
    for (const Member& member : members) {
        const auto [place, added] = places.try_emplace(fields_of(member, forest), kinds.size());
        (added ? kinds.emplace_back() : kinds[place->second]).push_back(member);
    }
    std::stable_sort(kinds.begin(), kinds.end(),
                     [](const auto& a, const auto& b) { return a.size() > b.size(); });
    return kinds;
}

/// The fields of the kinds that are too large for a grid.
std::set<TermId> fields_of_large_kinds(const std::vector<Member>& members, const Forest& forest) {
    std::set<TermId> fields;
    for (const std::vector<Member>& kind : kinds_of(members, forest))
        if (combinations(Group(kind, forest).classes) > largest_grid)
            fields.merge(fields_of(kind.front(), forest));
    return fields;
}

/// Returns the members for which the grids have no room.
std::vector<Member> add_to_grids(Grouping& grouping, const std::vector<Member>& members,
                                 const Forest& forest) {
    std::vector<Member> others;
    for (const std::vector<Member>& kind : kinds_of(members, forest)) {
        if (Group group(kind, forest); combinations(group.classes) <= largest_grid) {
            std::vector<Group> before = grouping.groups;
            join_or_append(grouping.groups, std::move(group));
            if (within_limits(grouping))
                continue;
            grouping.groups = std::move(before);
        }
        others.insert(others.end(), kind.begin(), kind.end());
    }
    return others;
}

/// Returns false, and changes nothing, if there is no room.
bool add_as_cascade(Grouping& grouping, const Group& group, Forest& forest) {
    try {
        grouping.cascades.push_back(cascade_of(group, forest));
    } catch (const TooComplex&) {
        return false;
    }
    if (within_limits(grouping))
        return true;
    grouping.cascades.pop_back();
    return false;
}

/// Members that do not fit one cascade are tried again in halves.
void add_cascades(Grouping& grouping, std::vector<Member> members, Forest& forest) {
    std::deque<std::vector<Member>> waiting;
    waiting.push_back(std::move(members));
    for (int attempt = 0; attempt < max_cascade_attempts && !waiting.empty(); ++attempt) {
        Group group(std::move(waiting.front()), forest);
        waiting.pop_front();
        if (group.members.empty())
            continue;
        if (const std::vector<Member> broad = take_broad_members(group, forest); !broad.empty())
            waiting.push_back(add_to_grids(grouping, broad, forest));
        if (add_as_cascade(grouping, group, forest))
            continue;
        const auto middle = group.members.begin() + std::ssize(group.members) / 2;
        waiting.emplace_back(group.members.begin(), middle);
        waiting.emplace_back(middle, group.members.end());
    }
    for (const std::vector<Member>& left : waiting)
        grouping.refused.insert(grouping.refused.end(), left.begin(), left.end());
}

} // namespace

Grouping group_members(const std::vector<Member>& members, Forest& forest) {
    Grouping grouping;
    // Where a cascade must look some fields up anyway, more members with those fields cost nothing.
    const std::set<TermId> cascaded = fields_of_large_kinds(members, forest);
    std::vector<Member> for_cascade, for_grids;
    for (const Member& member : members)
        (!cascaded.empty() && std::ranges::includes(cascaded, fields_of(member, forest))
             ? for_cascade
             : for_grids)
            .push_back(member);
    std::ranges::copy(add_to_grids(grouping, for_grids, forest), std::back_inserter(for_cascade));
    add_cascades(grouping, std::move(for_cascade), forest);
    return grouping;
}

} // namespace weir::filters
