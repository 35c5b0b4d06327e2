#include "user/source/link/uplinks.hpp"

#include <catch2/catch.hpp>
#include <net/if_arp.h>

namespace weir::source {
namespace {

using Names = std::vector<std::string>;

/// A device's index is its place in the list, from 1.
struct Described {
    std::string name, kind;
    int master = 0, lower = 0;
    unsigned hardware_type = ARPHRD_ETHER;
    bool enabled = true;
};

std::vector<Interface> host_with(const std::vector<Described>& devices) {
    std::vector<Interface> all;
    for (const Described& device : devices)
        all.push_back({.name = device.name,
                       .index = static_cast<int>(all.size()) + 1,
                       .hardware_type = device.hardware_type,
                       .enabled = device.enabled,
                       .master = device.master,
                       .lower = device.lower,
                       .kind = device.kind});
    return all;
}

Names any_of_host(const std::vector<Interface>& all, int default_route) {
    Names names;
    for (const Interface& uplink : uplinks_among(all, default_route))
        names.push_back(uplink.name);
    return names;
}

} // namespace

TEST_CASE("any is a server's cards, and a packet enters by whatever stands on them") {
    const auto all = host_with({{"lo", "", 0, 0, ARPHRD_LOOPBACK},
                                {"eth0", "", 4},
                                {"eth1", "", 4},
                                {"bond0", "bond"},
                                {"bond0.5", "vlan", 6, 4},
                                {"br0", "bridge"},
                                {"tap0", "tun", 6},
                                {"cali1", "veth"},
                                {"wg0", "wireguard", 0, 0, ARPHRD_NONE},
                                {"eth2", "", 0, 0, ARPHRD_ETHER, false}});
    CHECK(any_of_host(all, 9) == Names{"eth0", "eth1"});
    CHECK(ingress_devices_of(uplinks_among(all, 9), all) ==
          std::vector<std::uint32_t>{2, 3, 4, 5, 6});
}

TEST_CASE("any is a synthetic card and not the function under it") {
    CHECK(any_of_host(host_with({{"eth0", ""}, {"enP1", "", 1}}), 1) == Names{"eth0"});
}

TEST_CASE("any is a container's tunnel only if it has no other link") {
    const Described tunnel{"wg0", "wireguard", 0, 0, ARPHRD_NONE};
    CHECK(any_of_host(host_with({tunnel, {"eth0", "veth"}, {"vx", "vxlan"}}), 1) == Names{"eth0"});
    CHECK(any_of_host(host_with({tunnel}), 1) == Names{"wg0"});
}

} // namespace weir::source
