// A flood with no narrow side takes the rows of all light flows, so that triage cannot see their
// probes. This finds the scanners in the host summaries that remain.
#pragma once

#include "user/analysis/host_graph.hpp"
#include "user/model/findings.hpp"
#include "user/model/request.hpp"

namespace weir::detect {

/// Weighs all that each host tried against all that answered it. Those that took part in one of
/// the `known` floods, at either end, are left out.
std::vector<Finding> estimate_scans(const analysis::HostGraph& graph, const ReportRequest& request,
                                    std::span<const Finding> known);

/// For a sample whose findings are partial: what its host summaries show. It takes a pass over all
/// hosts, so it is too costly to do for every sample of a flood.
std::vector<Finding> estimate_findings(const Sample& sample);

} // namespace weir::detect
