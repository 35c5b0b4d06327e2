"""What a packet costs with everything on."""

import re

from costs import Meter
from harness.pump import pumping
from monitors import Dump, Sensor
from results import Samples, Table
from rig import CPUS, Figures, Rig
from workloads import DEFAULT, EIGHTY_RULES, EVERYTHING

# The arguments of weir-pump.
USUAL = {
    "128 flows": "128",
    "10,000 flows": "10000",
    "Campus": "campus",
    "Spoofed SYNs": "spoof",
    "Worm": "worm",
}
FURTHER = {
    "Campus, IPv6": "campus --frames ipv6",
    "Campus, a VLAN tag": "campus --frames vlan",
    "Campus, mixed sizes": "campus --frames imix",
    **({"Campus, two CPUs": "campus --cpus 2"} if len(CPUS) > 1 else {}),
    "Spoofed SYNs at a /22": "carpet",
    "SYNs from and to anywhere": "scatter",
    "300,000 flows": "300000",
    "Whole connections": "connections",
}
TRAFFIC = USUAL | FURTHER


def _against_textbook(rig: Rig, names: dict[str, str]) -> Table:
    def measure(name: str) -> Figures:
        with pumping(rig.link, *TRAFFIC[name].split()) as pump:
            meter = Meter(rig, pump)
            textbook, cost = meter.textbook(), meter.weir(Dump(EVERYTHING))
            figures = {"textbook": textbook, "kernel": cost.kernel, "user": cost.user}
            if rig.against:
                figures["other"] = meter.weir(Dump(EVERYTHING, program=rig.against)).total
        return figures

    def row(name: str, figures: dict[str, Samples]) -> list[object]:
        textbook, kernel, user, *other = figures.values()
        total = kernel + user
        compared = [other[0], other[0] / total] if other else []
        return [name, textbook, kernel, user, total, total / textbook * 100, *compared]

    header = ["Textbook, ns", "weir's kernel, ns", "User space, ns", "Sum, ns", "% of textbook"]
    more = ["Other weir, ns", "Gain"] if rig.against else []
    rows = [row(*item) for item in rig.compare(names, measure).items()]
    return Table(["Traffic", *header, *more], rows, unpublished=len(more))


def packets(rig: Rig) -> list[Table]:
    """Everything on, against the textbook flow counter"""
    return [_against_textbook(rig, USUAL)]


def variants(rig: Rig) -> list[Table]:
    """The same for IPv6, a VLAN tag, mixed sizes, two CPUs and harder loads"""
    return [_against_textbook(rig, FURTHER)]


def sensor(rig: Rig) -> list[Table]:
    """`weir dump` against `weir run` with a trigger that records everything and never fires"""
    recording = Sensor(EVERYTHING + 'trigger "never" "total > 900 Gbit/s"\n')

    def measure(name: str) -> Figures:
        with pumping(rig.link, *TRAFFIC[name].split()) as pump:
            meter = Meter(rig, pump)
            dump, whole = meter.weir(Dump(EVERYTHING)), meter.weir(recording)
        assert "trigger on" not in whole.watch.process.stderr, "the trigger fired"
        return {
            "weir dump, ns": dump.total,
            "weir run: kernel, ns": whole.kernel,
            "User space, ns": whole.user,
            "Sum, ns": whole.total,
            "% of weir dump": 100 * whole.total / dump.total,
        }

    figures = rig.compare(["Campus", "Spoofed SYNs"], measure)
    return [Table.of("Traffic", figures)]


def services(rig: Rig) -> list[Table]:
    """A sensor with the built-in configuration and 80 rules, with and without the trace"""
    config = re.sub(r"(?m)^(bpf|trigger).*", "", DEFAULT) + EIGHTY_RULES
    config += 'trigger "never" "total > 900 Gbit/s"\n'
    without_trace = re.sub(r"(?m)^(topn_services|suspects).*", "", config) + "suspects off\n"
    sensors = Sensor(without_trace), Sensor(config)
    rates = {"Campus": 5_000_000, "Spoofed SYNs": 5_000_000, "Whole connections": 800_000}

    def measure(name: str) -> Figures:
        with pumping(rig.link, *TRAFFIC[name].split()) as pump:
            meter = Meter(rig, pump)
            without, on = (meter.steady(each, rates[name]) for each in sensors)
        return {
            "Without, ns": without.total,
            "Kernel adds, ns": on.kernel - without.kernel,
            "User space adds, ns": on.user - without.user,
            "% of without": 100 * on.total / without.total,
            "Peak memory adds, MiB": on.watch.peak_mib - without.watch.peak_mib,
        }

    figures = rig.compare(rates, measure)
    return [Table.of("Traffic", figures)]
