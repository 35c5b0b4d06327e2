// SQLite cannot repair a file whose own structure is damaged, and writing to it could spread the
// damage. But nearly all of its rows can still be read, and copied into a new file.
#pragma once

#include <string>

namespace weir::history {

/// Makes a history at `path` from what can be read of the one at `damaged`, the latest rows first,
/// as far as the disk has room. Store::repair() then makes the tables agree with each other again.
/// Throws Error.
void salvage(const std::string& damaged, const std::string& path);

} // namespace weir::history
