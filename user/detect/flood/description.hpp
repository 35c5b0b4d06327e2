// The sentence that describes a flood.
#pragma once

#include "user/model/incident.hpp"

namespace weir::detect {

/// "syn to port 80, ntp-reflection across 192.0.2.0/24: 5000 packets from 2500 sources". It also
/// names any senders that are in the `home` networks.
std::string flood_evidence(const Suspect& suspect, const Attack& attack,
                           const std::vector<Network>& home);

} // namespace weir::detect
