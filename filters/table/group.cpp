#include "filters/table/group.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace weir::filters {
namespace {

constexpr std::size_t max_painting_work = 1'000'000;

/// Finds the cells of the grid in which a tree is 1. Each test on a path narrows a box of cells,
/// and classes are in the order of their lowest values, so an edge takes a run of them.
class Painter {
public:
    Painter(const Group& group, std::span<const TermId> fields, const Forest& forest)
        : forest_(forest) {
        for (const TermId field : fields) {
            const Partition& classes = group.classes.at(field);
            box_.push_back({field, &classes, 0, classes.size()});
        }
        cells_.slots.resize(combinations(group.classes));
        cells_.marks.resize(cells_.slots.size());
    }

    Cells run(std::span<const Member> members) {
        for (const Member& member : members)
            descend(member.tree, member);
        return std::move(cells_);
    }

private:
    struct Side {
        TermId field;
        const Partition* classes;
        std::uint32_t first;
        std::uint32_t end;
    };

    void descend(TreeId tree, const Member& member) {
        if (tree == Forest::always)
            paint(0, 0, member);
        if (Forest::is_leaf(tree))
            return;
        spend();
        Side& side = *std::ranges::find(box_, forest_[tree].field, &Side::field);
        const Side whole = side;
        for (const Edge& edge : forest_[tree].edges) {
            side.end = std::min(whole.end, side.classes->classes_up_to(edge.last));
            if (side.first >= side.end)
                continue;
            descend(edge.to, member);
            side.first = side.end;
        }
        side = whole;
    }

    void paint(std::size_t digit, std::size_t index, const Member& member) {
        if (digit < box_.size()) {
            const Side& side = box_[digit];
            for (std::uint32_t number = side.first; number < side.end; ++number)
                paint(digit + 1, index * side.classes->size() + number, member);
            return;
        }
        spend();
        if (member.outcome.figure)
            cells_.slots[index].push_back({*member.outcome.figure, 1});
        cells_.marks[index] += member.outcome.marks;
    }

    void spend() {
        if (++work_ > max_painting_work)
            throw TooComplex();
    }

    const Forest& forest_;
    std::vector<Side> box_;
    Cells cells_;
    std::size_t work_ = 0;
};

} // namespace

void refine(Classes& classes, const Classes& more) {
    for (const auto& [field, partition] : more)
        if (const auto [known, added] = classes.try_emplace(field, partition); !added)
            known->second = Partition(known->second, partition);
}

std::uint64_t combinations(const Classes& classes) {
    std::uint64_t product = 1;
    for (const auto& entry : classes)
        product = std::min<std::uint64_t>(product * entry.second.size(), max_word);
    return product;
}

Group::Group(std::vector<Member> trees, const Forest& forest) : members(std::move(trees)) {
    std::erase_if(members, [](const Member& member) { return member.tree == Forest::never; });
    std::set<TreeId> seen;
    std::map<TermId, std::vector<Partition>> tests;
    for (const Member& member : members)
        for (const TreeId test : forest.tests_of(member.tree))
            if (seen.insert(test).second)
                tests[forest[test].field].emplace_back(forest[test].edges);
    for (const auto& [field, partitions] : tests)
        classes.emplace(field, Partition::common(partitions));
}

Cells cells_of(const Group& group, std::span<const TermId> fields, const Forest& forest) {
    return Painter(group, fields, forest).run(group.members);
}

} // namespace weir::filters
