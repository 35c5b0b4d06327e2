// A *tree* is a diagram, simplified for frames of one shape, in which no field can be absent.
//
// A *field* is a term that depends on one fixed load or one property. Unlike a diagram, a tree may
// test fields in any order, and more than once.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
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

    /// What is left of the tree once the field is known to have this value.
    TreeId with_value(TreeId tree, TermId field, std::uint32_t value);

    [[nodiscard]] const Terms& terms() const { return terms_; }

private:
    const Terms& terms_;
    std::map<Node, TreeId> ids_;
    std::vector<const Node*> nodes_{nullptr, nullptr};
    std::map<std::tuple<TreeId, TermId, std::uint32_t>, TreeId> with_values_;
};

} // namespace weir::filters
