// What the kernel says about network interfaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "user/common/address.hpp"
#include "user/source/link/driver.hpp"

namespace weir::source {

struct Interface {
    std::string name;
    int index = 0;
    unsigned hardware_type = 0; ///< ARPHRD_
    bool enabled = false;       ///< Set up, with or without a carrier.
    bool running = false;
    int master = 0;
    int lower = 0; ///< What a VLAN or the like stands on, if that is in this namespace.
    std::uint32_t mtu = 0;
    std::string mac;  ///< As bytes.
    std::string kind; ///< Of a virtual device: "vlan", "bridge", ...
    rtnl_link_stats64 counts{};
};

struct InterfaceAddress {
    Network network;
    bool routable = false;
    Address address;
};

inline constexpr int any_interface = 0;

/// `name` may also be one of the interface's alternative names.
std::optional<Interface> find_interface(const std::string& name);
std::vector<Interface> all_interfaces();
/// The index of the default route's interface, IPv4 first; 0 if there is none.
int default_route_index();
std::vector<InterfaceAddress> addresses_of(int index);
/// The name of a VLAN, a macvlan or the like that stands directly on an interface of this
/// namespace.
std::optional<std::string> upper_in_another_namespace(int index);
/// Whether it accepts frames for a second unicast address, as it does for a macvlan that is up.
/// This reveals a macvlan even in a namespace that weir cannot look into.
bool has_second_mac(const Interface& interface);
/// "lo, eth0, eth1".
std::string interface_names();

} // namespace weir::source
