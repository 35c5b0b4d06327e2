"""Five namespaces, and the paths between them.

                                                    +-- 20 ms there and back --- town
    office -- veth -- router -- veth -- datacentre -+
                                                    +-- 600 ms there and back -- overseas

Each interface is named after the place that it leads to.
"""

import contextlib

from harness import Namespace, wait_until

from .relay import delayed_link

PLACES = "office", "router", "datacentre", "town", "overseas"
ROUND_TRIPS = {"town": 0.02, "overseas": 0.6}
FAMILIES = 4, 6
SETTINGS = {
    "net.ipv6.conf.default.disable_ipv6": 0,
    "net.ipv6.conf.default.accept_dad": 0,
    "net.ipv4.ip_forward": 1,
    "net.ipv6.conf.all.forwarding": 1,
    "net.ipv4.icmp_ratelimit": 0,
    "net.ipv6.icmp.ratelimit": 0,
    "net.ipv4.tcp_rmem": "4096 131072 262144",  # So that a megabyte shuts a window.
}


def address(place, host, family):
    number = 7 if place == "town" else PLACES.index(place) + 1  # The pump floods 198.18.7.7.
    return f"198.18.{number}.{host}" if family == 4 else f"2001:db8:{number}::{host:x}"


class Internet(contextlib.ExitStack):
    """A place is host 1 of its own network, and can own further addresses there."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._places = {
                name: stack.enter_context(contextlib.closing(Namespace())) for name in PLACES
            }
            self._lay_links(stack)
            self._add_routes()
            self.push(stack.pop_all())
        return self

    def __getitem__(self, place):
        return self._places[place]

    def own(self, place, *addresses):
        self[place].ip(*(f"address add {one} dev lo" for one in addresses))

    def filter(self, place, hook, rules):
        chain = "\n".join([f"type filter hook {hook} priority 0", *rules])
        table = f"table inet t {{\nchain {hook} {{\n{chain}\n}}\n}}"
        self[place].run("nft", "-f", "-", input=table)

    def _lay_links(self, stack):
        for place in PLACES:
            for setting in SETTINGS.items():
                self[place].sysctl(*setting)
            self.own(place, *(address(place, 1, family) for family in FAMILIES))
        for end in "office", "datacentre":
            self["router"].ip(f"link add {end} type veth peer name router netns {self[end].name}")
        for end, round_trip in ROUND_TRIPS.items():
            ends = (self["datacentre"], end), (self[end], "datacentre")
            stack.enter_context(delayed_link(*ends, round_trip / 2))

    def _add_routes(self):
        beyond = {
            ("office", "router"): PLACES[1:],
            ("router", "office"): ["office"],
            ("router", "datacentre"): PLACES[2:],
            ("datacentre", "router"): PLACES[:2],
            **{("datacentre", end): [end] for end in ROUND_TRIPS},
            **{(end, "datacentre"): PLACES[:3] for end in ROUND_TRIPS},
        }
        for (place, neighbour), targets in beyond.items():
            own, gateway = (f"fe80::{PLACES.index(name) + 1}" for name in (place, neighbour))
            self[place].ip(
                f"link set {neighbour} addrgenmode none",
                f"link set {neighbour} up",
                f"address add {own}/64 dev {neighbour}",
                *(
                    f"route add {address(target, 0, family)}/{length} via inet6 {gateway} "
                    f"dev {neighbour} src {address(place, 1, family)}"
                    for target in targets
                    for family, length in ((4, 24), (6, 64))
                ),
            )
        for place, name in beyond:
            if "router" in (place, name):
                wait_until(lambda p=place, n=name: self[p].interface(n)["operstate"] == "UP", name)
