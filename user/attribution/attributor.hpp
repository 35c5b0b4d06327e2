#pragma once

#include <functional>

#include "user/probe/probe.hpp"

namespace weir::attribution {

/// The samples of the source that `open` gives, with the sites and processes that their
/// configuration asks for. Processes are followed from before the source is opened.
std::unique_ptr<Source> with_attributions(const probe::ProbeOptions& options, const Config& config,
                                          const std::function<std::unique_ptr<Source>()>& open);

} // namespace weir::attribution
