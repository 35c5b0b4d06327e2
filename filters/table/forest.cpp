#include "filters/table/forest.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "filters/plan/diagram.hpp"
#include "filters/table/partition.hpp"

namespace weir::filters {

TermId source_of(const Terms& terms, TermId term) {
    for (;; term = terms[term].left) {
        const auto operand = terms.constant_operand(term, terms[term].op);
        if (!operand || (divides(terms[term].op) && *operand == 0))
            return term;
    }
}

std::uint32_t value_from(const Terms& terms, TermId term, std::uint32_t source) {
    const Term& top = terms[term];
    if (top.kind != Term::Kind::operation)
        return source;
    return calculate(top.op, value_from(terms, top.left, source), terms[top.right].value);
}

bool Forest::Node::operator<(const Node& other) const {
    return std::tie(field, edges) < std::tie(other.field, other.edges);
}

TreeId Forest::intern(Node node) {
    if (node.edges.size() == 1)
        return node.edges.front().to;
    const auto [found, added] =
        ids_.try_emplace(std::move(node), static_cast<TreeId>(nodes_.size()));
    if (added)
        nodes_.push_back(&found->first);
    return found->second;
}

std::vector<TreeId> Forest::tests_of(TreeId tree) const {
    std::vector<TreeId> tests;
    // A tree is made after its parts, so taking the highest first visits each once.
    for (std::set<TreeId> pending{tree}; !pending.empty();) {
        const TreeId next = pending.extract(std::prev(pending.end())).value();
        if (is_leaf(next))
            break;
        tests.push_back(next);
        for (const Edge& edge : nodes_[next]->edges)
            pending.insert(edge.to);
    }
    return tests;
}

TreeId Forest::with_value(TreeId tree, TermId field, std::uint32_t value) {
    if (is_leaf(tree))
        return tree;
    const Node& test = *nodes_[tree];
    if (test.field == field)
        return with_value(follow_edges(test.edges, value), field, value);
    const auto [known, added] = with_values_.try_emplace({tree, field, value});
    if (added) {
        Node node{test.field};
        for (const Edge& edge : test.edges)
            extend(node.edges, {edge.last, with_value(edge.to, field, value)});
        known->second = intern(std::move(node));
    }
    return known->second;
}

} // namespace weir::filters
