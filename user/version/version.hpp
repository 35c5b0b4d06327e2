#pragma once

namespace weir {

/// What --version prints, as in "weir 0.2.0 (commit 1a2b3c4)". The build writes its definition.
extern const char* const version_line;

} // namespace weir
