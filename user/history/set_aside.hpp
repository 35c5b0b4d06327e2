// Damaged files are renamed and not removed, so that an operator can still look into them.
#pragma once

#include <optional>
#include <string>

namespace weir::history {

/// Renames a file, and any that SQLite keeps beside it, to PATH.damaged-TIME; returns that name.
/// Of all that have been set aside from one path, the latest three are kept. Throws SystemError.
std::string set_aside(const std::string& path);

/// Removes the oldest that was set aside from `path`, and returns its name if there was one.
std::optional<std::string> remove_oldest_set_aside(const std::string& path);

} // namespace weir::history
