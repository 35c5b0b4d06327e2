"""What a packet costs the sensor as it is shipped, with the 80 rules."""

import dataclasses
import re
from pathlib import Path

from costs import Contender, measure_costs, textbook_cost
from harness import WEIR, run
from monitors import Sensor
from results import Table
from rig import CPUS, Figures, Rig
from workloads import SHIPPED

SENSOR = Sensor(SHIPPED)
# The arguments of weir-pump.
USUAL = {
    "128 flows": "128",
    "10,000 flows": "10000",
    "Campus": "campus",
    "Campus, IPv6": "campus --frames ipv6",
    "Answered connections": "connections",
    "Spoofed SYNs": "spoof",
    "Worm": "worm",
}
# Other traffic comes as fast as the pump can play it, which here would be far beyond max_flows.
RATES = {"connections": 1_000_000}
# Each of these is compared with the plain sensor on the traffic that it is a variant of.
VARIANTS = {
    "A VLAN tag": ("10000", Contender(SENSOR, "10000 --frames vlan")),
    "Mixed sizes": ("10000", Contender(SENSOR, "10000 --frames imix")),
    "In VXLAN": ("10000", Contender(Sensor(SHIPPED + "decap vxlan\n"), "10000 --frames vxlan")),
    "With the expression `ip`": (
        "10000",
        Contender(Sensor(SHIPPED, (*SENSOR.options, "ip")), "10000"),
    ),
    "Spoofed SYNs at a /22": ("spoof", Contender(SENSOR, "carpet")),
    "SYNs from and to anywhere": ("spoof", Contender(SENSOR, "scatter")),
}
if len(CPUS) > 1:
    VARIANTS["Spoofed SYNs on two CPUs"] = "spoof", Contender(SENSOR, "spoof --cpus 2")


def sensor(rig: Rig) -> list[Table]:
    """The shipped sensor under XDP and under tc, and the textbook flow counter"""
    at_tc = Sensor(SHIPPED, ("--mirror", "--hook", "tc"))

    def measure(name: str) -> Figures:
        traffic = USUAL[name]
        xdp, tc = measure_costs(
            rig,
            [Contender(SENSOR, traffic), Contender(at_tc, f"{traffic} --tc")],
            RATES.get(USUAL[name]),
        )
        return {
            "Kernel, ns": xdp.kernel,
            "User space, ns": xdp.user,
            "Sum, ns": xdp.total,
            "At tc, % of that": 100 * tc.total / xdp.total,
            "Textbook, ns": textbook_cost(rig, traffic),
        }

    return [Table.of("Traffic", rig.compare(USUAL, measure))]


def _known_to(program: Path, rig: Rig) -> str:
    """The shipped configuration, without the directives that an older build lacks."""

    def is_known(line: str) -> bool:
        command = program, "check", "-f", rig.file("line.conf", line)
        return line.startswith(("bpf", "#")) or run(*command, status=None).returncode == 0

    return "".join(filter(is_known, SHIPPED.splitlines(keepends=True)))


def gain(rig: Rig) -> list[Table]:
    """The sensor beside the build that --against names. Beside itself, this shows the noise."""
    program = rig.against or WEIR
    other = dataclasses.replace(SENSOR, config=_known_to(program, rig), program=program)

    def measure(name: str) -> Figures:
        own, others = measure_costs(
            rig, [Contender(each, USUAL[name]) for each in (SENSOR, other)], RATES.get(USUAL[name])
        )
        return {
            "Kernel, ns": own.kernel,
            "User space, ns": own.user,
            "Other's kernel, ns": others.kernel,
            "Other's user space, ns": others.user,
            "Gain": others.total / own.total,
        }

    return [Table.of("Traffic", rig.compare(USUAL, measure))]


def variants(rig: Rig) -> list[Table]:
    """A VLAN tag, mixed sizes, a tunnel, an expression, harder floods and two CPUs"""

    def measure(name: str) -> Figures:
        traffic, contender = VARIANTS[name]
        plain, variant = measure_costs(rig, [Contender(SENSOR, traffic), contender])
        return {
            "Kernel, ns": variant.kernel,
            "User space, ns": variant.user,
            "% of the plain case": 100 * variant.total / plain.total,
        }

    return [Table.of("Variant", rig.compare(VARIANTS, measure))]


def features(rig: Rig) -> list[Table]:
    """The sensor without the trace, and with names"""
    untraced = re.sub(r"(?m)^(topn_services|trigger).*", "", SHIPPED) + "suspects off\n"
    cases = {
        "No services, suspects or triggers: campus": (untraced, "campus"),
        "No services, suspects or triggers: connections": (untraced, "connections"),
        "With names: campus": (SHIPPED + "names\n", "campus"),
        "With names: campus with DNS answers": (SHIPPED + "names\n", "campus --frames dns"),
    }

    def measure(name: str) -> Figures:
        config, traffic = cases[name]
        shipped, changed = measure_costs(
            rig, [Contender(each, traffic) for each in (SENSOR, Sensor(config))], RATES.get(traffic)
        )
        assert bool(changed.watch.reports[0].get("sites")) == traffic.endswith("dns")
        return {
            "Kernel adds, ns": changed.kernel - shipped.kernel,
            "User space adds, ns": changed.user - shipped.user,
            "% of the shipped sensor": 100 * changed.total / shipped.total,
        }

    return [Table.of("Case", rig.compare(cases, measure))]
