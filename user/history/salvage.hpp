// SQLite cannot repair a file whose own structure is damaged, and writing to it could spread the
// damage. So the file is renamed, which lets an operator look into it, and the rows that can still
// be read are copied into a new one.
#pragma once

#include <optional>
#include <string>

namespace weir::history {

/// Renames a file, and any that SQLite keeps beside it, to PATH.damaged-TIME; returns that name.
/// Of all that have been set aside from one path, the latest three are kept. Throws SystemError.
std::string set_aside(const std::string& path);

/// Removes the oldest that was set aside from `path`, and returns its name if there was one.
std::optional<std::string> remove_oldest_set_aside(const std::string& path);

/// Makes a history at `path` from what can be read of the one at `damaged`, the latest rows first,
/// as far as the disk has room. Store::repair() then makes the tables agree with each other again.
/// Throws Error.
void salvage(const std::string& damaged, const std::string& path);

} // namespace weir::history
