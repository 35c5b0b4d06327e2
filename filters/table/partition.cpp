#include "filters/table/partition.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "filters/plan/diagram.hpp"

namespace weir::filters {

std::uint32_t follow_edges(std::span<const Edge> edges, std::uint32_t value) {
    return std::partition_point(edges.begin(), edges.end(),
                                [&](Edge edge) { return edge.last < value; })
        ->to;
}

Partition::Partition(std::span<const Edge> edges) {
    std::map<std::uint32_t, std::uint32_t> numbers;
    for (const Edge& edge : edges)
        append({edge.last, numbers.try_emplace(edge.to, size()).first->second});
}

Partition::Partition(const Partition& one, const Partition& other) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> numbers;
    auto a = one.edges_.begin();
    auto b = other.edges_.begin();
    while (a != one.edges_.end()) {
        const std::uint32_t last = std::min(a->last, b->last);
        append({last, numbers.try_emplace({a->to, b->to}, size()).first->second});
        a += static_cast<int>(a->last == last);
        b += static_cast<int>(b->last == last);
    }
}

Partition Partition::common(std::span<const Partition> partitions) {
    if (partitions.size() == 1)
        return partitions.front();
    const std::size_t half = partitions.size() / 2;
    return {common(partitions.first(half)), common(partitions.subspan(half))};
}

std::uint32_t Partition::classes_up_to(std::uint32_t value) const {
    return static_cast<std::uint32_t>(std::upper_bound(lowest_.begin(), lowest_.end(), value) -
                                      lowest_.begin());
}

void Partition::append(Edge edge) {
    if (edge.to == size())
        lowest_.push_back(edges_.empty() ? 0 : edges_.back().last + 1);
    extend(edges_, edge);
}

} // namespace weir::filters
