// Finds scanners among host summaries, for when a flood with no narrow side left little else.
#pragma once

#include "user/analysis/host_graph.hpp"
#include "user/model/findings.hpp"
#include "user/model/request.hpp"

namespace weir::detect {

/// Weighs all that each host tried against all that answered it. Those that took part in one of
/// the `known` floods, at either end, are left out.
std::vector<Finding> estimate_scans(const analysis::HostGraph& graph, const ReportRequest& request,
                                    std::span<const Finding> known);

} // namespace weir::detect
