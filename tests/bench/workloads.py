"""The configurations and traffic that the benchmarks use."""

import re
from dataclasses import dataclass

from harness import CONFIGS

FIXED = """
fixed_ipproto
fixed_tcp3 80 443
fixed_iprange1 198.18.0.0 255.255.0.0 198.19.0.0 255.255.0.0 campus world
fixed_cast 198.18.0.0 255.255.0.0
fixed_size
"""
FLOWS = "topn_ip 100\n"
OTHER_LISTS = (
    "topn_port 20\ntopn_syn 20\ntopn_icmperror 20\ntopn_scans 20\ntopn_port_scans 20\ntopn_irc 10\n"
)
NOTHING = "sysname bench\n"


def subnet_rule(index):
    return f"net 198.{18 + index // 2048}.{index % 256}.{index // 256 % 8 * 32}/27"


def mixed_rule(index):
    """Half subnets, as on a campus probe; the rest ports, ranges, hosts and flags."""
    serial, port = index // 8, 20 + index
    if index % 2 == 0:
        return subnet_rule(index // 2)
    return [
        f"tcp port {port}",
        f"udp port {port} or udp portrange {10000 + port * 4}-{10003 + port * 4}",
        f"dst host 198.19.{serial // 250}.{1 + serial % 250} and port {port}",
        f"tcp dst port {port} and tcp[tcpflags] & tcp-syn != 0",
    ][index // 2 % 4]


def filter_sets(expressions):
    """A configuration with four expressions to a set."""
    lines = []
    for index, expression in enumerate(expressions):
        directive = "bpf-next" if index % 4 else f'bpf "set{index // 4}"'
        lines.append(f'{directive} "line{index}" "{expression}"\n')
    return "".join(lines)


def rules(kind, count):
    return filter_sets(map(kind, range(count)))


def expressions_of(config):
    return re.findall(r'^bpf(?:-next)? .*"([^"]*)"\s*$', config, re.MULTILINE)


def eighty_rules():
    return (CONFIGS / "campus80.conf").read_text() if CONFIGS else rules(mixed_rule, 80)


def everything():
    lists = (CONFIGS / "tuples.conf").read_text() if CONFIGS else FIXED + FLOWS + OTHER_LISTS
    return eighty_rules() + lists


@dataclass(frozen=True)
class Load:
    """Packets that go round `flows` flows, of TCP and UDP, after `warm_up` that are not timed."""

    flows: int
    packets: int
    warm_up: int
    size: int = 60

    def stream(self, warming, sender=0):
        first = sender * self.flows
        flows = self.flows
        if self.all_new and not warming:
            first, flows = first + self.warm_up, flows - self.warm_up
        packets = self.warm_up if warming else self.packets
        return f"flows:packets={packets},flows={flows},first={first},size={self.size},proto=mixed"

    @property
    def all_new(self):
        return self.flows >= self.packets + self.warm_up

    def __str__(self):
        return f"{self.flows:,} flow{'s' * (self.flows > 1)}" + " (each packet new)" * self.all_new


def steady(flows, size=60, packets=300_000):
    return Load(flows, packets, max(2 * flows, 30_000), size)


# Long enough to fill every table first, and then to span several of weir's samples.
FLOOD = Load(10_000_000, 1_000_000, 500_000)
SHORT_FLOOD = Load(10_000_000, 600_000, 300_000)
