#pragma once

#include <memory>

#include "user/model/source.hpp"

namespace weir::source {

/// The same samples, which a thread of its own makes while the caller works on the earlier ones.
/// The result cannot be reconfigured, and has no recorder.
std::unique_ptr<Source> read_ahead(std::unique_ptr<Source> files);

} // namespace weir::source
