// Turns a window's findings into the suspects that people and scripts read.
#pragma once

#include <functional>

#include "user/analysis/host_graph.hpp"
#include "user/analysis/window.hpp"
#include "user/model/request.hpp"

namespace weir::detect {

/// The `most` largest, in that order. `graph` is asked for only if the findings are partial.
std::vector<Finding> find_suspects(const analysis::Window& window, const ReportRequest& request,
                                   const std::function<const analysis::HostGraph&()>& graph,
                                   std::size_t most);

/// For a sample whose findings are partial: what its host summaries show. It takes a pass over all
/// hosts, so it is too costly to do for every sample of a flood.
std::vector<Finding> estimate_findings(const Sample& sample);

} // namespace weir::detect
