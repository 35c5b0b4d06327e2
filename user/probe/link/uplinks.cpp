#include "user/probe/link/uplinks.hpp"

#include <algorithm>

#include <net/if_arp.h>

namespace weir::probe {
namespace {

using Interfaces = std::vector<Interface>;

const Interface* numbered(const Interfaces& all, int index) {
    const auto found = std::ranges::find(all, index, &Interface::index);
    return found == all.end() ? nullptr : &*found;
}

bool is_hardware(const Interface& interface) {
    return interface.hardware_type != ARPHRD_LOOPBACK &&
           (interface.kind.empty() || interface.kind == "wwan");
}

/// Hyper-V and virtio put a synthetic device on top of the function that is passed through.
bool is_outermost_hardware(const Interface& interface, const Interfaces& all) {
    const Interface* master = numbered(all, interface.master);
    return is_hardware(interface) && (master == nullptr || !is_hardware(*master));
}

/// In a container. A bridge that the default route does not use has guests, not the way out.
bool is_virtual_uplink(const Interface& interface, const Interfaces& all, int default_route) {
    const bool has_ports = std::ranges::count(all, interface.index, &Interface::master) > 0;
    if (interface.hardware_type == ARPHRD_LOOPBACK || interface.lower != 0 || has_ports ||
        interface.kind == "bridge" || interface.kind == "dummy")
        return false;
    if (default_route == 0 || std::ranges::count(entrances_of({interface}, all),
                                                 static_cast<std::uint32_t>(default_route)) > 0)
        return true;
    // A tunnel's packets leave by one of the others.
    return interface.master == 0 && interface.hardware_type == ARPHRD_ETHER &&
           interface.kind != "vxlan" && interface.kind != "geneve" && interface.kind != "tun";
}

} // namespace

Interfaces uplinks_among(const Interfaces& all, int default_route) {
    Interfaces hardware, others;
    for (const Interface& interface : all) {
        if (interface.enabled && is_outermost_hardware(interface, all))
            hardware.push_back(interface);
        else if (interface.enabled && is_virtual_uplink(interface, all, default_route))
            others.push_back(interface);
    }
    return hardware.empty() ? others : hardware;
}

std::vector<std::uint32_t> entrances_of(const Interfaces& uplinks, const Interfaces& all) {
    std::vector<std::uint32_t> found;
    const auto add = [&](std::uint32_t index) {
        if (index != 0 && std::ranges::count(found, index) == 0)
            found.push_back(index);
    };
    for (const Interface& uplink : uplinks)
        add(uplink.index);
    for (std::size_t next = 0; next < found.size(); ++next) {
        const auto below = static_cast<int>(found[next]);
        for (const Interface& interface : all) {
            if (interface.index == below)
                add(interface.master);
            else if (interface.lower == below)
                add(interface.index);
        }
    }
    return found;
}

} // namespace weir::probe
