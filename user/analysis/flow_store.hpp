#pragma once

#include <optional>
#include <span>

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

    [[nodiscard]] bool exact() const { return !folded; }

    /// Gives flows rows until one more would pass `limit`. Returns the flows that were not reached.
    std::span<const Flow> add_rows(std::span<const Flow> flows, std::size_t limit);

    /// Adds the part of a sample that has no rows.
    void add_folded(const Sample& sample);

    /// Adds `flows`, then keeps the `keep` heaviest rows and folds the others.
    void fold(std::span<const Flow> flows, std::size_t keep);
};

} // namespace weir::analysis
