// Turns a window's findings into the rows that people and scripts read.
#pragma once

#include <functional>

#include "user/analysis/host_graph.hpp"
#include "user/analysis/window.hpp"
#include "user/detect/flood/filter.hpp"
#include "user/model/incident.hpp"
#include "user/model/request.hpp"

namespace weir::detect {

/// Without its filter. `earlier` is what is known of the same flood from before `attack`.
Suspect suspect_of(const Attack& attack, const std::vector<Network>& home,
                   const Suspect& earlier = {});
/// A vector that had no harmless rule in `earlier` gets none now. The traffic that showed the harm
/// may be missing from `attack`, as it is after a restart.
Mitigation mitigation_of(const Attack& attack, const Config& config, const Suspect& earlier = {});

/// The `most` largest, in that order. `graph` is asked for only if the findings are partial.
std::vector<Suspect> find_suspects(const analysis::Window& window, const ReportRequest& request,
                                   const std::function<const analysis::HostGraph&()>& graph,
                                   std::size_t most);

} // namespace weir::detect
