#pragma once

#include <optional>
#include <span>
#include <vector>

#include "user/analysis/summaries.hpp"
#include "user/model/sample.hpp"

namespace weir::analysis {

/// Flow rows, and what remains of the flows that lost theirs. The fields are as in Sample, but
/// with each flow and host once.
struct FlowStore {
    FlowTable rows;
    Counter unattributed{};
    std::optional<flow_sketch> folded;
    SummaryTable summaries;
    std::vector<Flood> floods;
    bool lost_others = false;
    flood_keys isolated{}; ///< What isolate() found last.
    std::size_t summary_limit = sized_for_machine(std::size_t{4096}, 512);

    /// The narrow sides of the floods, with none inside another.
    [[nodiscard]] std::vector<Network> flood_networks() const;

    /// Gives flows rows until one more would pass `limit`. Returns the flows that were not reached.
    std::span<const Flow> add_rows(std::span<const Flow> flows, std::size_t limit);

    /// Adds the part of a sample that has no rows.
    void add_folded(const Sample& sample);

    /// Adds `flows`, then folds the light flows of the floods that have a large share of all rows.
    /// If there is no such flood, or more than about `most_left` rows would remain, it does nothing
    /// and returns false.
    bool isolate(std::span<const Flow> flows, std::size_t most_left = SIZE_MAX);

    /// Folds the light flows of the floods that were isolated, and returns the others.
    std::vector<Flow> fold_isolated(std::span<const Flow> flows);

    /// Adds `flows`, then keeps the `keep` heaviest rows and folds the others.
    void fold(std::span<const Flow> flows, std::size_t keep);
};

} // namespace weir::analysis
