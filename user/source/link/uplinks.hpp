// What `-i any` stands for.
#pragma once

#include <vector>

#include "user/source/link/netlink.hpp"

namespace weir::source {

/// The interfaces that lead off the host. Whatever leaves it passes just one of them.
std::vector<Interface> uplinks_among(const std::vector<Interface>& all, int default_route);

/// The indexes of `uplinks`, and of the bonds, bridges and VLANs that stand on them.
std::vector<std::uint32_t> ingress_devices_of(const std::vector<Interface>& uplinks,
                                              const std::vector<Interface>& all);

} // namespace weir::source
