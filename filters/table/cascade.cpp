// With 1000 subnets, a grid of source by destination would need a million counters. But each rule
// names only a few values of each field, and treats all the others alike. Call the class of a field
// that has the most values its *usual* class, u. Any function of three fields is then this sum:
//
//     f(a, b, c) =  f(a, b, c) - f(u, b, c)    which is 0 unless f names a
//                 + f(u, b, c) - f(u, u, c)    which is 0 unless f names b
//                 + f(u, u, c)
//
// Each line of the sum becomes one trie, for all rules together. The first trie begins with field
// a, and each class of a leaves only the few rules that name it. So the rest of that trie is small,
// however many rules there are. The field with the most classes goes first, but a field of which
// many rules name the same class waits until the others have told those rules apart.
#include "filters/table/cascade.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

namespace weir::filters {
namespace {

/// A member is *broad* if it names more than this many classes of one field, or names a class
/// that more than this many members name. The rows below a class grow with the square of both
/// numbers.
constexpr std::size_t most_named = 32;

/// The last trie takes the remaining fields together once they have this few combinations.
constexpr std::uint64_t last_combinations = 256;

/// The most members that building one cascade may visit. That takes about a second.
constexpr std::size_t max_cascade_work = 8'000'000;

struct Field {
    TermId term;
    const Partition* classes;
    std::uint32_t usual_value; ///< A value of the usual class.
};

Field field_of(TermId term, const Partition& classes, const Forest& forest) {
    return {term, &classes, classes.lowest(typical_of({term, classes.edges()}, forest.terms()))};
}

/// The classes that some test of the tree does not treat as it does the usual one.
std::set<std::uint32_t> classes_named_by(TreeId tree, const Field& field, const Forest& forest) {
    std::set<std::uint32_t> named;
    for (const TreeId test : forest.tests_of(tree)) {
        if (forest[test].field != field.term)
            continue;
        const TreeId usual = follow_edges(forest[test].edges, field.usual_value);
        std::uint32_t first = 0;
        for (const Edge& edge : forest[test].edges) {
            const std::uint32_t end = field.classes->classes_up_to(edge.last);
            for (; edge.to != usual && first < end; ++first)
                named.insert(first);
            first = end;
        }
    }
    return named;
}

/// Whether very many members name one class of the field, as all may name port 443.
bool is_crowded(const Field& field, const Group& group, const Forest& forest) {
    std::vector<std::size_t> members(field.classes->size());
    for (const Member& member : group.members)
        for (const std::uint32_t number : classes_named_by(member.tree, field, forest))
            if (++members[number] > most_named)
                return true;
    return false;
}

class CascadeBuilder {
public:
    CascadeBuilder(const Group& group, Forest& forest) : group_(group), forest_(forest) {
        for (const auto& [term, classes] : group.classes)
            fields_.push_back(field_of(term, classes, forest));
        std::ranges::stable_sort(fields_, std::greater{},
                                 [](const Field& field) { return field.classes->size(); });
        std::stable_partition(fields_.begin(), fields_.end(), [&](const Field& field) {
            return !is_crowded(field, group, forest);
        });
    }

    Cascade run() {
        Cascade cascade{group_.classes};
        Sum rest;
        for (std::uint32_t member = 0; member < group_.members.size(); ++member)
            rest.push_back({member, group_.members[member].tree, 1});
        std::size_t level = 0;
        for (; combinations_from(level) > last_combinations; ++level) {
            begin_trie(level);
            add_differences(level, rest);
            end_trie(cascade);
            rest = with_value(rest, level, fields_[level].usual_value);
        }
        begin_trie(level);
        add_row(level, rest);
        end_trie(cascade);
        return cascade;
    }

private:
    /// A member's outcome applies `times` times where the tree is 1.
    struct Part {
        std::uint32_t member;
        TreeId tree;
        std::int32_t times;

        auto operator<=>(const Part&) const = default;
    };
    using Sum = std::vector<Part>;

    [[nodiscard]] std::uint64_t combinations_from(std::size_t level) const {
        std::uint64_t product = 1;
        for (const Field& field : std::span(fields_).subspan(level))
            product = std::min<std::uint64_t>(product * field.classes->size(), max_word);
        return product;
    }

    /// The first row of a trie that is not the last: f(a, ...) - f(u, ...) for each class a.
    void add_differences(std::size_t level, const Sum& sum) {
        const Field& field = fields_[level];
        SparseRow row{add_row(level + 1, {})};
        for (const auto& [number, parts] : parts_by_class(sum, level)) {
            Sum difference = with_value(parts, level, field.classes->lowest(number));
            for (const Part& part : with_value(parts, level, field.usual_value))
                difference.push_back({part.member, part.tree, -part.times});
            if (const std::uint32_t next = add_row(level + 1, difference); next != row.usual)
                row.exceptions[number] = next;
        }
        intern(level, std::move(row));
    }

    /// Returns the number of the row that counts `sum`, whose trees test no earlier field.
    std::uint32_t add_row(std::size_t level, Sum sum) {
        simplify(sum);
        if (level == fields_.size())
            return add_cell(sum);
        if (const auto known = rows_by_sum_[level].find(sum); known != rows_by_sum_[level].end())
            return known->second;
        const Field& field = fields_[level];
        SparseRow row{add_row(level + 1, with_value(sum, level, field.usual_value))};
        for (const auto& [number, parts] : parts_by_class(sum, level))
            if (const std::uint32_t next =
                    add_row(level + 1, with_value(sum, level, field.classes->lowest(number)));
                next != row.usual)
                row.exceptions[number] = next;
        return rows_by_sum_[level][std::move(sum)] = intern(level, std::move(row));
    }

    std::uint32_t intern(std::size_t level, SparseRow row) {
        std::vector<SparseRow>& rows = trie_.levels[level - first_level_].rows;
        const auto [known, added] = row_numbers_[level].try_emplace(std::move(row), rows.size());
        if (added)
            rows.push_back(known->first);
        return known->second;
    }

    /// Every tree of `sum` is Forest::always.
    std::uint32_t add_cell(const Sum& sum) {
        const auto [known, added] = cell_numbers_.try_emplace(sum, trie_.cells.slots.size());
        if (!added)
            return known->second;
        std::vector<Coefficient>& slot = trie_.cells.slots.emplace_back();
        std::uint64_t& marks = trie_.cells.marks.emplace_back();
        for (const Part& part : sum) {
            const Outcome& outcome = group_.members[part.member].outcome;
            if (outcome.figure)
                slot.push_back({*outcome.figure, part.times});
            marks += outcome.marks * static_cast<std::uint64_t>(std::int64_t{part.times});
        }
        return known->second;
    }

    /// Adds up equal parts, and drops those that come to nothing.
    static void simplify(Sum& sum) {
        std::ranges::sort(sum);
        for (std::size_t i = 1; i < sum.size(); ++i)
            if (sum[i].member == sum[i - 1].member && sum[i].tree == sum[i - 1].tree)
                sum[i].times += std::exchange(sum[i - 1].times, 0);
        std::erase_if(sum, [](const Part& part) { return part.times == 0; });
    }

    std::map<std::uint32_t, Sum> parts_by_class(const Sum& sum, std::size_t level) {
        std::map<std::uint32_t, Sum> parts;
        for (const Part& part : sum) {
            const auto [named, added] = named_.try_emplace({part.tree, level});
            if (added)
                named->second = classes_named_by(part.tree, fields_[level], forest_);
            spend(named->second.size());
            for (const std::uint32_t number : named->second)
                parts[number].push_back(part);
        }
        return parts;
    }

    Sum with_value(const Sum& sum, std::size_t level, std::uint32_t value) {
        spend(sum.size());
        Sum rest;
        for (const Part& part : sum)
            if (const TreeId tree = forest_.with_value(part.tree, fields_[level].term, value);
                tree != Forest::never)
                rest.push_back({part.member, tree, part.times});
        return rest;
    }

    void begin_trie(std::size_t level) {
        first_level_ = level;
        trie_ = {};
        for (const Field& field : std::span(fields_).subspan(level))
            trie_.levels.push_back({field.term, field.classes->size()});
        rows_by_sum_.assign(fields_.size(), {});
        row_numbers_.assign(fields_.size(), {});
        cell_numbers_.clear();
    }

    void end_trie(Cascade& cascade) {
        // A level without exceptions only passes each frame on, so the level before can do that.
        for (std::size_t level = trie_.levels.size(); level-- > 0;) {
            const std::vector<SparseRow>& rows = trie_.levels[level].rows;
            if (!std::ranges::all_of(rows, [](auto& row) { return row.exceptions.empty(); }))
                continue;
            if (level > 0)
                skip(rows, trie_.levels[level - 1].rows);
            trie_.levels.erase(trie_.levels.begin() + static_cast<std::ptrdiff_t>(level));
        }
        if (cell_numbers_.size() > 1 || !cell_numbers_.begin()->first.empty())
            cascade.tries.push_back(std::move(trie_));
    }

    static void skip(const std::vector<SparseRow>& skipped, std::vector<SparseRow>& before) {
        for (SparseRow& row : before) {
            row.usual = skipped[row.usual].usual;
            for (auto& [number, next] : row.exceptions)
                next = skipped[next].usual;
        }
    }

    void spend(std::size_t work) {
        if ((work_ += work) > max_cascade_work)
            throw TooComplex();
    }

    const Group& group_;
    Forest& forest_;
    std::vector<Field> fields_; ///< By level.
    std::map<std::pair<TreeId, std::size_t>, std::set<std::uint32_t>>
        named_; ///< By tree and level.
    std::size_t work_ = 0;

    // These belong to the trie that is being built.
    SparseTrie trie_;
    std::size_t first_level_ = 0;
    std::vector<std::map<Sum, std::uint32_t>> rows_by_sum_;
    std::vector<std::map<SparseRow, std::uint32_t>> row_numbers_;
    std::map<Sum, std::uint32_t> cell_numbers_;
};

} // namespace

std::vector<Member> take_broad_members(Group& group, const Forest& forest) {
    std::vector<bool> is_broad(group.members.size());
    for (const auto& [term, classes] : group.classes) {
        if (classes.size() <= most_named)
            continue;
        const Field field = field_of(term, classes, forest);
        std::vector<std::vector<std::size_t>> members_by_class(classes.size());
        for (std::size_t member = 0; member < group.members.size(); ++member) {
            const auto named = classes_named_by(group.members[member].tree, field, forest);
            if (named.size() > most_named)
                is_broad[member] = true;
            else
                for (const std::uint32_t number : named)
                    members_by_class[number].push_back(member);
        }
        for (const std::vector<std::size_t>& members : members_by_class)
            for (std::size_t i = 0; members.size() > most_named && i < members.size(); ++i)
                is_broad[members[i]] = true;
    }

    std::vector<Member> narrow, broad;
    for (std::size_t member = 0; member < group.members.size(); ++member)
        (is_broad[member] ? broad : narrow).push_back(group.members[member]);
    if (narrow.empty() || broad.empty())
        return {};
    group = {std::move(narrow), forest};
    return broad;
}

Cascade cascade_of(const Group& group, Forest& forest) {
    return CascadeBuilder(group, forest).run();
}

} // namespace weir::filters
