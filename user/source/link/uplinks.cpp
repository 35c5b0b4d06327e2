#include "user/source/link/uplinks.hpp"

#include <algorithm>
#include <array>

#include <net/if_arp.h>

namespace weir::source {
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

/// Hyper-V and virtio put a synthetic device above an SR-IOV function. Only the upper one counts.
bool is_outermost_hardware(const Interface& interface, const Interfaces& all) {
    const Interface* master = numbered(all, interface.master);
    return is_hardware(interface) && (master == nullptr || !is_hardware(*master));
}

bool is_tunnel(const Interface& interface) {
    constexpr std::array kinds = std::to_array<std::string_view>(
        {"vxlan", "geneve", "tun", "gretap", "ip6gretap", "erspan", "ip6erspan"});
    return interface.hardware_type != ARPHRD_ETHER || std::ranges::count(kinds, interface.kind) > 0;
}

/// For a container, which has no hardware. A bridge's port counts only if the default route uses
/// that bridge, since any other bridge leads to guests and not off the host.
bool is_virtual_uplink(const Interface& interface, const Interfaces& all,
                       std::uint32_t default_route) {
    const bool has_ports = std::ranges::count(all, interface.index, &Interface::master) > 0;
    if (interface.hardware_type == ARPHRD_LOOPBACK || interface.lower != 0 || has_ports ||
        interface.kind == "bridge" || interface.kind == "dummy")
        return false;
    return interface.master == 0 || default_route == 0 ||
           std::ranges::count(ingress_devices_of({interface}, all), default_route) > 0;
}

} // namespace

Interfaces uplinks_among(const Interfaces& all, int default_route) {
    Interfaces hardware, links, tunnels;
    for (const Interface& interface : all) {
        if (interface.enabled && is_outermost_hardware(interface, all))
            hardware.push_back(interface);
        else if (interface.enabled && is_virtual_uplink(interface, all, default_route))
            (is_tunnel(interface) ? tunnels : links).push_back(interface);
    }
    // Tunnels run over virtual links, and those over hardware. Only the lowest layer is counted.
    if (!hardware.empty())
        return hardware;
    return links.empty() ? tunnels : links;
}

std::vector<std::uint32_t> ingress_devices_of(const Interfaces& uplinks, const Interfaces& all) {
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

} // namespace weir::source
