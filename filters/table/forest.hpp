// A *tree* is a diagram, simplified for frames of one shape, in which no field can be absent.
//
// A *field* is a term that depends on one fixed load or one property. Unlike a diagram, a tree may
// test fields in any order, and more than once.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "filters/plan/plan.hpp"

namespace weir::filters {

using TreeId = std::uint32_t;

/// The load or property that the term is computed from, by operations with constants.
TermId source_of(const Terms& terms, TermId term);

/// The term's value when its source has this one.
std::uint32_t value_from(const Terms& terms, TermId term, std::uint32_t source);

/// Equal trees have one number.
class Forest {
public:
    static constexpr TreeId never = 0;
    static constexpr TreeId always = 1;

    struct Node {
        TermId field = 0;
        std::vector<Edge> edges;

        bool operator<(const Node& other) const;
    };

    explicit Forest(const Terms& terms) : terms_(terms) {}

    const Node& operator[](TreeId id) const { return *nodes_[id]; }
    static bool is_leaf(TreeId id) { return id <= always; }

    TreeId intern(Node node);

    /// Each test of the tree, once.
    [[nodiscard]] std::vector<TreeId> tests_of(TreeId tree) const;

    /// Where the most values of the test's field lead.
    [[nodiscard]] TreeId typical(TreeId test) const;

    /// The tree in which every test of these fields has its typical outcome.
    TreeId with_typical(TreeId tree, const std::set<TermId>& fields);

private:
    const Terms& terms_;
    std::map<Node, TreeId> ids_;
    std::vector<const Node*> nodes_{nullptr, nullptr};
};

} // namespace weir::filters
