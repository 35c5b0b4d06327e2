#include "filters/plan/diagram.hpp"

#include <algorithm>
#include <set>

namespace weir::filters {
namespace {

/// In a condition: neither true nor false, since the frame is too short to say.
constexpr std::int32_t undecided = -1;

/// Fills a subtraction's unused operand, so that its key in results_ differs from any choice's.
constexpr DiagramId no_operand = Diagrams::never;

/// Bounds memory, whatever the rules.
constexpr std::size_t max_stored_edges = 8'000'000;

std::size_t hash_of(const Test& test) {
    constexpr std::size_t odd = 0x9e3779b1;
    std::size_t hash = test.term * odd + test.if_absent;
    for (const Edge& edge : test.edges)
        hash = (hash * odd + edge.last) * odd + edge.to;
    return hash;
}

} // namespace

std::size_t cost_of(const Test& test, const Terms& terms) {
    return 2 * test.edges.size() + std::size_t{5} * terms[test.term].size;
}

void extend(std::vector<Edge>& edges, Edge edge) {
    if (!edges.empty() && edges.back().to == edge.to)
        edges.back().last = edge.last;
    else
        edges.push_back(edge);
}

Diagrams::Diagrams(Terms& terms) : terms_(terms) {
    constant(0);
    constant(1);
}

void Diagrams::allow(std::size_t work) {
    work_left_ = work;
    results_.clear();
}

void Diagrams::spend(std::size_t work) {
    if (work > work_left_)
        throw TooComplex();
    work_left_ -= work;
}

DiagramId Diagrams::constant(std::int32_t value) {
    const auto [found, added] =
        constants_.try_emplace(value, static_cast<DiagramId>(nodes_.size()));
    if (added)
        nodes_.push_back({.value = value});
    return found->second;
}

DiagramId Diagrams::intern(Test test) {
    const DiagramId first = test.edges.front().to;
    const bool fallible = terms_[test.term].fallible;
    // A test with one outcome is still needed if a frame that lacks the term would fare otherwise.
    if (test.edges.size() == 1 && (!fallible || without(first, test.term) == test.if_absent))
        return first;
    if (!fallible) // The edge is never taken, and must not make equal tests differ.
        test.if_absent = never;

    const std::size_t hash = hash_of(test);
    for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known)
        if (top(known->second) == test)
            return known->second;
    stored_edges_ += test.edges.size() + sizeof(Node) / sizeof(Edge);
    if (stored_edges_ > max_stored_edges)
        throw TooComplex();
    const auto bit = term_bits_.try_emplace(test.term, 1ULL << term_bits_.size() % 64).first;
    std::uint64_t tested = bit->second | nodes_[test.if_absent].tested;
    for (const Edge& edge : test.edges)
        tested |= nodes_[edge.to].tested;
    nodes_.push_back({.test = std::move(test), .tested = tested});
    return by_hash_.emplace(hash, static_cast<DiagramId>(nodes_.size() - 1))->second;
}

DiagramId Diagrams::without(DiagramId id, TermId term) const {
    while (!is_constant(id) && terms_.absence_implies(term, top(id).term))
        id = top(id).if_absent;
    return id;
}

DiagramId Diagrams::branch(TermId term, Range range, DiagramId inside, DiagramId outside) {
    const Range possible = terms_[term].range;
    Test condition{.term = term, .if_absent = constant(undecided)};
    if (range.low > possible.low)
        condition.edges.push_back({range.low - 1, never});
    if (range.low <= possible.high && range.high >= possible.low)
        condition.edges.push_back({range.high, always});
    if (range.high < possible.high)
        extend(condition.edges, {max_word, never});
    condition.edges.back().last = max_word;
    return choose({intern(std::move(condition)), inside, outside});
}

DiagramId Diagrams::choose(Operands operands) {
    const auto [condition, if_true, if_false] = operands;
    if (!is_constant(condition))
        return expand(&Diagrams::choose, operands);
    if (value(condition) == undecided)
        return never;
    return condition == always ? if_true : if_false;
}

DiagramId Diagrams::difference(DiagramId left, DiagramId right) {
    return subtract({no_operand, left, right});
}

DiagramId Diagrams::subtract(Operands operands) {
    const auto [unused, left, right] = operands;
    if (right == never)
        return left;
    if (left == right)
        return never;
    if (is_constant(left) && is_constant(right))
        return constant(value(left) - value(right));
    return expand(&Diagrams::subtract, operands);
}

DiagramId Diagrams::substitute(DiagramId id, DiagramId first, DiagramId second) {
    results_.clear(); // Or these results would be confused with those of choose().
    const DiagramId result = fill_in({id, first, second});
    results_.clear();
    return result;
}

DiagramId Diagrams::fill_in(Operands operands) {
    const auto [id, first, second] = operands;
    if (!is_constant(id))
        return expand(&Diagrams::fill_in, operands);
    if (id == never || id == always)
        return id;
    return id == placeholder(0) ? first : second;
}

TermId Diagrams::first_term(Operands operands) const {
    std::optional<TermId> first;
    for (const DiagramId id : operands)
        if (!is_constant(id) && (!first || terms_.precedes(top(id).term, *first)))
            first = top(id).term;
    return first.value_or(Terms::zero);
}

/// Applies the operation to each stretch of the first term on which no operand changes.
DiagramId Diagrams::expand(Operation operation, Operands operands) {
    if (const auto known = results_.find(operands); known != results_.end())
        return known->second;
    Test test{.term = first_term(operands)};
    std::array<Edge, 3> untested;
    std::array<const Edge*, 3> edges{};
    Operands below{};
    for (std::size_t i = 0; i < operands.size(); ++i) {
        const DiagramId id = operands[i];
        untested[i] = {max_word, id};
        edges[i] =
            !is_constant(id) && top(id).term == test.term ? top(id).edges.data() : &untested[i];
        below[i] = without(id, test.term);
    }
    if (terms_[test.term].fallible)
        test.if_absent = (this->*operation)(below);
    for (std::uint32_t last = 0; last != max_word;) {
        spend(1);
        last = std::min({edges[0]->last, edges[1]->last, edges[2]->last});
        extend(test.edges, {last, (this->*operation)({edges[0]->to, edges[1]->to, edges[2]->to})});
        for (const Edge*& edge : edges)
            edge += static_cast<int>(edge->last == last);
    }
    const DiagramId result = intern(std::move(test));
    return results_[operands] = result;
}

std::uint32_t Diagrams::rebuild(DiagramId id, std::map<DiagramId, std::uint32_t>& made,
                                const std::function<std::uint32_t(Test)>& make) const {
    if (const auto known = made.find(id); known != made.end())
        return known->second;
    Test test = top(id);
    test.if_absent = rebuild(test.if_absent, made, make);
    for (Edge& edge : test.edges)
        edge.to = rebuild(edge.to, made, make);
    return made[id] = make(std::move(test));
}

DiagramId Diagrams::adopt(DiagramId id, const Diagrams& from) {
    std::map<DiagramId, DiagramId> made = {{never, never}, {always, always}};
    return from.rebuild(id, made, [this](Test test) { return intern(std::move(test)); });
}

DiagramStats Diagrams::stats(DiagramId id) const {
    DiagramStats stats;
    std::set<TermId> tested;
    // A diagram is made after its parts, so taking the highest first visits each once.
    for (std::set<DiagramId> pending{id}; !pending.empty();) {
        const DiagramId next = pending.extract(std::prev(pending.end())).value();
        if (is_constant(next))
            continue;
        const Test& test = top(next);
        stats.cost += cost_of(test, terms_);
        stats.most_edges = std::max(stats.most_edges, test.edges.size());
        tested.insert(test.term);
        pending.insert(test.if_absent);
        for (const Edge& edge : test.edges)
            pending.insert(edge.to);
    }
    stats.terms.assign(tested.begin(), tested.end());
    return stats;
}

} // namespace weir::filters
