// Reads a text file in whichever encoding an editor has saved it.
#pragma once

#include <string>

namespace weir::config {

/// Converts UTF-16, UTF-32 or Windows-1252 to UTF-8. A byte-order mark is kept. Throws UsageError
/// if the bytes are not text.
std::string decoded(const std::string& bytes);

} // namespace weir::config
