// A field's values, sorted into classes that the rules do not tell apart.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "filters/plan/plan.hpp"

namespace weir::filters {

/// Where a value leads. The last edge ends at max_word.
std::uint32_t follow_edges(std::span<const Edge> edges, std::uint32_t value);

/// Classes are numbered in the order of their lowest values.
class Partition {
public:
    /// A class for each place that the edges lead to.
    explicit Partition(std::span<const Edge> edges);

    /// Values share a class if they do in both.
    Partition(const Partition& one, const Partition& other);

    /// Values share a class if they do in all; there must be at least one.
    static Partition common(std::span<const Partition> partitions);

    /// Each edge's `to` is the number of a class.
    [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
    [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(lowest_.size()); }
    [[nodiscard]] std::uint32_t lowest(std::uint32_t number) const { return lowest_[number]; }

    /// How many classes begin at or below the value.
    [[nodiscard]] std::uint32_t classes_up_to(std::uint32_t value) const;

private:
    void append(Edge edge);

    std::vector<Edge> edges_;
    std::vector<std::uint32_t> lowest_;
};

} // namespace weir::filters
