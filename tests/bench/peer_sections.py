"""weir beside other monitors, and what being watched costs a host."""

import contextlib
import csv
import itertools
import json
import re
import signal
import types

from flow_sections import EVERYTHING
from harness import Link, wait_until
from results import Result, Table
from rig import MONITOR_CPU, SENDER_CPU, WeirDump, cpu_seconds, finish, pinned
from workloads import FLOOD, Load, everything


class Nobody:
    @contextlib.contextmanager
    def watching(self, _rig, _links):
        yield types.SimpleNamespace(cpu=0, counted=0)

    def __str__(self):
        return "No monitor"


def _start_capturing(link, *command):
    """Starts a libpcap program, and waits for its socket."""
    process = link.receiver.start(*pinned(MONITOR_CPU, *command))
    wait_until(
        lambda: "0003" in link.receiver.run("cat", "/proc/net/packet").stdout.split(), command[0]
    )
    return process


def _wait_until_idle(process):
    """Until it has read its buffer; libpcap may hold the last block back for a second."""
    readings = [-1]

    def unchanged():
        readings.append(cpu_seconds(process))
        return readings[-1] - readings[-2] < 0.05

    wait_until(unchanged, "an idle monitor", interval=1.2)


class Softflowd:
    @contextlib.contextmanager
    def watching(self, rig, links):
        control = rig.folder / "softflowd.ctl"
        process = _start_capturing(
            links[0], "softflowd", "-d", "-m", 65536, "-c", control, "-i", links[0].rx
        )
        yield process
        _wait_until_idle(process)
        ask = links[0].receiver.run
        statistics = ask("softflowctl", "-c", control, "statistics").stdout
        # Its own total lacks the last, unfilled block of its buffer, which is late but not lost.
        figures = dict(re.findall(r"Packets (\w+) by libpcap: (\d+)", statistics))
        process.counted = int(figures["received"]) - int(figures["dropped"])
        ask("softflowctl", "-c", control, "shutdown")
        finish(process, status=1)  # Even when all is well.

    def __str__(self):
        return "softflowd"


class Pmacctd:
    """With its print plugin, and the larger buffers that its manual advises for busy links."""

    @contextlib.contextmanager
    def watching(self, rig, links):
        output = rig.file("pmacct.csv", "")
        settings = {
            "pcap_interface": links[0].rx,
            "aggregate": "src_host,dst_host,src_port,dst_port,proto",
            "plugins": "print",
            "plugin_buffer_size": 102400,
            "plugin_pipe_size": 102400000,
            "print_cache_entries": 65537,
            "print_output": "csv",
            "print_output_file": output,
            "print_output_file_append": "true",
        }
        config = rig.file("pmacctd.conf", "".join(f"{k}: {v}\n" for k, v in settings.items()))
        process = _start_capturing(links[0], "pmacctd", "-f", config).wait_for("cache entries")
        yield process
        _wait_until_idle(process)
        finish(process, signal.SIGINT).wait_for("Purging cache - END")
        with output.open() as rows:
            process.counted = sum(int(row[-2]) for row in csv.reader(rows) if row[-2].isdigit())

    def __str__(self):
        return "pmacctd"


def peers(rig):
    """Packets counted for each CPU-second, and the share lost, beside softflowd and pmacctd"""
    nobody = Nobody()
    monitors = [EVERYTHING, Softflowd(), Pmacctd()]
    loads = [Load(flows, 500_000, 0) for flows in (10_000, FLOOD.flows)]

    def measure(case):
        load, monitor = case
        with monitor.watching(rig, [rig.link]) as process:
            sending = rig.send(load)
        return {"sending": sending, "user": process.cpu, "counted": process.counted}

    figures = rig.compare(itertools.product(loads, [nobody, *monitors]), measure)
    rows = []
    for load, monitor in itertools.product(loads, monitors):
        sending, user, counted = figures[load, monitor].values()
        kernel = sending - figures[load, nobody]["sending"]
        lost = (counted - load.packets) * (-100 / load.packets)
        rows.append([load, monitor, kernel, user, counted / (kernel + user), lost])
    header = [
        "500,000 packets in",
        "Monitor",
        "Kernel, CPU s",
        "Process, CPU s",
        "Counted a CPU-second",
        "Lost, %",
    ]
    return Result([Table(header, rows)])


def _bridged(rig):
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


def host(rig):
    """iperf3 and ping through a bridge, with no monitor and with each hook"""
    port, server, address = _bridged(rig)
    hooks = "tc", "socket", "xdp-generic", "xdp"
    monitors = [Nobody(), *(WeirDump(f"--hook {h}", everything(), ("--hook", h)) for h in hooks)]

    def measure(monitor):
        with monitor.watching(rig, [port]):
            pings = port.sender.run(
                *pinned(SENDER_CPU, "ping", "-nqf", "-c", 5000, "-w", 10, address)
            )
            transfer = port.sender.run(
                *pinned(SENDER_CPU, "iperf3", "-c", address, "-t", 1, "--json")
            )
        return {
            "rate": json.loads(transfer.stdout)["end"]["sum_received"]["bits_per_second"] / 1e9,
            "ping": float(re.search(r"= [\d.]+/([\d.]+)/", pings.stdout)[1]) * 1000,
        }

    with server.start(*pinned(MONITOR_CPU, "iperf3", "-s", "-B", address, "--forceflush")).wait_for(
        "listening"
    ):
        figures = rig.compare(monitors, measure)
    unwatched = figures[monitors[0]]["rate"]
    rows = [[m, f["rate"], f["rate"] / unwatched * 100, f["ping"]] for m, f in figures.items()]
    return Result([Table(["Monitor", "TCP, Gbit/s", "% of unwatched", "Ping, µs"], rows)])
