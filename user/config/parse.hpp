#pragma once

#include <string>
#include <string_view>

#include "user/config/config.hpp"

namespace weir {

/// Reads and checks a configuration, expressions included. Throws UsageError with every fault, one
/// a line, as "NAME:LINE: ...".
Config parse_config(std::string_view text, const std::string& name);

/// As parse_config, from a file.
Config load_config(const std::string& path);

/// The configuration that is used when there is no file.
Config builtin_config();

} // namespace weir
