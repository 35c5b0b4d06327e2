// The common shapes of frame, and what a diagram comes to for the frames of one.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "filters/plan/diagram.hpp"
#include "filters/table/forest.hpp"

namespace weir::filters {

struct Shape {
    std::vector<Fact> facts;
    std::uint32_t headers = 0; ///< Most frames of this shape are at least this long.
};

/// IPv4 with no options and in one piece, and then IPv6.
std::vector<Shape> common_shapes(View view);

/// What must hold of a frame for a tree to give its diagram's value.
struct Premises {
    std::array<std::uint32_t, 2> captured{};        ///< At least this many bytes, in each view.
    std::set<std::size_t> facts;                    ///< By their place in the shape.
    std::set<Property> properties;                  ///< At most max_tabled_property.
    std::map<TermId, std::set<std::uint32_t>> rare; ///< Values that these loads do not have.

    void add(const Premises& other);
    [[nodiscard]] std::size_t rare_values() const;
};

/// Each rare value costs every frame one comparison.
inline constexpr std::size_t max_rare_values = 8;

struct Restriction {
    TreeId tree = Forest::never;
    Premises premises;
};

/// Nothing if the diagram tests what no table can be indexed by.
std::optional<Restriction> restrict_to(const Shape& shape, DiagramId diagram,
                                       const Diagrams& diagrams, Forest& forest);

} // namespace weir::filters
