"""The configurations that the benchmarks use."""

import re
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address

from harness import CAMPUS80, SOURCE
from harness.environment import OURMON_TUPLES

NOTHING = "sysname bench\n"
DEFAULT = (SOURCE / "examples/weir.conf").read_text()
EIGHTY_RULES = CAMPUS80.read_text()
EVERYTHING = EIGHTY_RULES + OURMON_TUPLES.read_text()
# The sensor as it is shipped, with the 80 rules in place of its own.
SHIPPED = re.sub(r"(?m)^bpf.*", "", DEFAULT) + EIGHTY_RULES


def _subnet(index: int, prefix: int) -> str:
    """Of 198.18.0.0/18, where the pump's clients are."""
    return f"net {IPv4Address('198.18.0.0') + (index << 32 - prefix)}/{prefix}"


def _mixed_rule(index: int, port: int) -> str:
    """Half subnets, as on a campus probe; the rest ports, ranges, hosts and flags."""
    if index % 2 == 0:
        return _subnet(index // 2, 29)
    return [
        f"tcp port {port}",
        f"udp port {port} or udp portrange {10000 + index * 4}-{10003 + index * 4}",
        f"dst host {IPv4Address('198.19.0.0') + index} and port {port}",
        f"tcp dst port {port} and tcp[tcpflags] & tcp-syn != 0",
    ][index // 2 % 4]


def _filter_sets(expressions: Iterable[str], lines_in_a_set: int) -> str:
    lines = []
    for index, expression in enumerate(expressions):
        directive = "bpf-next" if index % lines_in_a_set else f'bpf "set{index}"'
        lines.append(f'{directive} "line{index}" "{expression}"\n')
    return "".join(lines)


def subnets_and_ports(count: int, ports: Sequence[int]) -> str:
    """A set of that many subnets, and one of that many ports."""
    subnets = [_subnet(index, 28) for index in range(count)]
    return _filter_sets(subnets + [f"port {port}" for port in ports[:count]], count)


def mixed_rules(count: int, ports: Sequence[int]) -> str:
    return _filter_sets((_mixed_rule(index, ports[index // 2]) for index in range(count)), 4)


def expressions_of(config: str) -> list[str]:
    return re.findall(r'^bpf(?:-next)? .*"([^"]*)"\s*$', config, re.MULTILINE)
