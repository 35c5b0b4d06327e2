// With 1000 subnets, a grid of source by destination would need a million counters. But if u stands
// for a field's typical values, a tree f of two fields has
//
//     f(a, b) = f(a, u) + f(u, b) - f(u, u)
//
// unless both a and b are atypical for that same tree. So each field gets a grid of its own. The
// classes that are atypical for one tree form a block, and blocks that overlap are joined. A frame
// with both fields in one block breaks the equation, and so is left to the branching code.
//
// A broad tree, such as "any line" of a large set, would join all blocks. But broad trees tell few
// classes apart, so they share a third grid, which has both fields.
#include "filters/table/pair.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace weir::filters {
namespace {

/// A tree is broad if it finds more than one class in this many atypical.
constexpr std::size_t broad_share = 48;

/// A field with fewer classes, such as the protocol, has no rare ones, and is not separated.
constexpr std::uint32_t min_separated_classes = 16;

/// Disjoint sets of numbers.
class Blocks {
public:
    explicit Blocks(std::size_t size) : parents_(size) {
        std::iota(parents_.begin(), parents_.end(), 0U);
    }

    std::uint32_t of(std::uint32_t number) {
        while (parents_[number] != number)
            number = parents_[number] = parents_[parents_[number]];
        return number;
    }

    void join(std::uint32_t one, std::uint32_t other) { parents_[of(one)] = of(other); }

private:
    std::vector<std::uint32_t> parents_;
};

class Separator {
public:
    Separator(const Group& group, TermId left, TermId right, Forest& forest)
        : group_(group),
          forest_(forest), left_{left, group.classes.at(left), 0}, right_{right,
                                                                          group.classes.at(right),
                                                                          left_.classes.size()},
          blocks_(left_.classes.size() + right_.classes.size()) {}

    Separation run() {
        for (const Member& member : group_.members)
            place(member);
        return {{{of_left_, forest_}, {of_right_, forest_}, {of_both_, forest_}},
                blocks_of(left_),
                blocks_of(right_)};
    }

private:
    /// One of the two fields. Among the blocks its classes are numbered from `first`.
    struct Half {
        TermId field;
        const Partition& classes;
        std::uint32_t first;
    };

    void place(const Member& member) {
        const std::vector<std::uint32_t> left = atypical_classes(member.tree, left_);
        const std::vector<std::uint32_t> right = atypical_classes(member.tree, right_);
        if (is_broad(left, left_) || is_broad(right, right_))
            return of_both_.push_back(member);
        for (const std::uint32_t number : left)
            blocks_.join(number, right.front());
        for (const std::uint32_t number : right)
            blocks_.join(number, left.front());
        const TreeId by_left = forest_.with_typical(member.tree, {right_.field});
        const TreeId by_right = forest_.with_typical(member.tree, {left_.field});
        const TreeId by_neither = forest_.with_typical(member.tree, {left_.field, right_.field});
        of_left_.push_back({by_left, member.outcome, member.times});
        of_right_.push_back({by_right, member.outcome, member.times});
        of_left_.push_back({by_neither, member.outcome, -member.times});
    }

    static bool is_broad(const std::vector<std::uint32_t>& atypical, const Half& half) {
        return atypical.size() > std::max<std::size_t>(half.classes.size() / broad_share, 1);
    }

    [[nodiscard]] std::vector<std::uint32_t> atypical_classes(TreeId tree, const Half& half) const {
        std::set<std::uint32_t> numbers;
        for (const TreeId test : forest_.tests_of(tree)) {
            if (forest_[test].field != half.field)
                continue;
            const TreeId typical = forest_.typical(test);
            std::uint32_t first = 0;
            for (const Edge& edge : forest_[test].edges) {
                const std::uint32_t end = half.classes.classes_up_to(edge.last);
                for (; edge.to != typical && first < end; ++first)
                    numbers.insert(half.first + first);
                first = end;
            }
        }
        return {numbers.begin(), numbers.end()};
    }

    Mapping blocks_of(const Half& half) {
        Mapping mapping{half.field};
        for (const Edge& edge : half.classes.edges())
            extend(mapping.edges, {edge.last, blocks_.of(half.first + edge.to)});
        return mapping;
    }

    const Group& group_;
    Forest& forest_;
    Half left_, right_;
    Blocks blocks_;
    std::vector<Member> of_left_, of_right_, of_both_;
};

} // namespace

std::optional<Separation> separate(const Group& group, Forest& forest) {
    std::vector<std::pair<std::uint32_t, TermId>> sizes;
    for (const auto& [field, classes] : group.classes)
        sizes.emplace_back(classes.size(), field);
    if (sizes.size() < 2)
        return std::nullopt;
    std::sort(sizes.rbegin(), sizes.rend());
    if (sizes[1].first < min_separated_classes)
        return std::nullopt;

    Separation separation = Separator(group, sizes[0].second, sizes[1].second, forest).run();
    std::uint64_t slots = 0;
    for (const Group& part : separation.groups) {
        if (combinations(part.classes) > largest_grid)
            return std::nullopt;
        slots += combinations(part.classes);
    }
    return slots < combinations(group.classes) ? std::optional(std::move(separation))
                                               : std::nullopt;
}

} // namespace weir::filters
