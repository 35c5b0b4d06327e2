#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace weir::attribution {

/// The server name in the start of a TLS connection. Empty if these bytes do not hold all of one.
std::string read_server_name(std::span<const std::uint8_t> stream);

} // namespace weir::attribution
