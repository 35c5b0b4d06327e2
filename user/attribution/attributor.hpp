#pragma once

#include <functional>

#include "user/source/open.hpp"

namespace weir::attribution {

/// The samples of the source that `open` gives, with the sites and processes that their
/// configuration asks for. Processes are followed from before the source is opened.
std::unique_ptr<Source> with_attributions(const source::Options& options, const Config& config,
                                          const std::function<std::unique_ptr<Source>()>& open);

} // namespace weir::attribution
