// The files through which nftables and BIRD get the rules of the open floods.
#pragma once

#include <span>
#include <string>

#include "user/model/incident.hpp"

namespace weir::sensor {

/// filters.nft: a script for `nft -f`, which replaces the table `inet weir` in one step.
std::string nft_file(std::span<const IncidentPtr> floods);

/// flowspec.conf: two tables of BIRD 2, `weir4` and `weir6`, each with a static protocol.
std::string flowspec_file(std::span<const IncidentPtr> floods);

} // namespace weir::sensor
