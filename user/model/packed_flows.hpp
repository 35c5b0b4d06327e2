#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "user/model/flow.hpp"

namespace weir {

/// Packs the flow into a wide slot, and keeps its EndRole in the slot's stamp bits. Returns nothing
/// if a count does not fit.
std::optional<slot> slot_of(const Flow& flow);

/// Flows in the form of the kernel's slots, in which an IPv4 flow takes under a third of the
/// memory.
struct PackedFlows {
    using Narrow = std::array<__u64, sizeof(slot) / 2 / sizeof(__u64)>;

    std::vector<Narrow> narrow;
    std::vector<slot> wide;

    /// Adds the flows that fit a slot, and returns the others.
    std::vector<Flow> add(std::span<const Flow> flows);

    /// Appends `count` flows from number `first` on, or as many as there are.
    void unpack(std::vector<Flow>& flows, std::size_t first = 0,
                std::size_t count = SIZE_MAX) const;

    [[nodiscard]] std::size_t size() const { return narrow.size() + wide.size(); }
    [[nodiscard]] std::size_t bytes() const {
        return narrow.size() * sizeof(Narrow) + wide.size() * sizeof(slot);
    }
};

} // namespace weir
