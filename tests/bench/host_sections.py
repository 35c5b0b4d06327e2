"""What being watched costs a host."""

import contextlib
import json
import re

from harness import Link, Namespace
from monitors import Dump
from results import Table
from rig import MONITOR_CPU, SENDER_CPU, Figures, Rig, pinned
from workloads import EVERYTHING

UNWATCHED = "No monitor"


def _bridged(rig: Rig) -> tuple[Link, Namespace, str]:
    """A client and a server, and the bridge port that faces the client."""
    bridge = rig.namespace()
    near, far = Link(rig.namespace(), bridge), Link(rig.namespace(), bridge, "tx1", "rx1")
    bridge.ip("link add br0 up type bridge", "link set rx0 master br0", "link set rx1 master br0")
    for link, host in (near, 1), (far, 2):
        link.sender.ip(
            f"link set {link.tx} arp on address 02:00:00:00:01:0{host}",
            f"address add 192.0.2.{host}/24 dev {link.tx}",
        )
    return near, far.sender, "192.0.2.2"


def host(rig: Rig) -> list[Table]:
    """iperf3 and ping through a bridge, with no monitor and with each hook"""
    port, server, address = _bridged(rig)
    hooks = "tc", "socket", "xdp-generic", "xdp"
    monitors = {f"--hook {hook}": Dump(EVERYTHING, ("--hook", hook)) for hook in hooks}

    def measure(name: str) -> Figures:
        with monitors[name].watching(rig, port) if name in monitors else contextlib.nullcontext():
            pings = port.sender.run(
                *pinned(SENDER_CPU, "ping", "-nqf", "-c", 5000, "-w", 10, address)
            )
            transfer = port.sender.run(
                *pinned(SENDER_CPU, "iperf3", "-c", address, "-t", 1, "--json")
            )
        return {
            "rate": json.loads(transfer.stdout)["end"]["sum_received"]["bits_per_second"] / 1e9,
            "ping": float(re.findall(r"= [\d.]+/([\d.]+)/", pings.stdout)[0]) * 1000,
        }

    with server.start(*pinned(MONITOR_CPU, "iperf3", "-s", "-B", address, "--forceflush")).wait_for(
        "listening"
    ):
        figures = rig.compare([UNWATCHED, *monitors], measure)
    unwatched = figures[UNWATCHED]["rate"]
    rows = [[m, f["rate"], f["rate"] / unwatched * 100, f["ping"]] for m, f in figures.items()]
    return [Table(["Monitor", "TCP, Gbit/s", "% of unwatched", "Ping, µs"], rows)]
