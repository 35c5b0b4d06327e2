"""Memory and CPU with the default configuration."""

import contextlib
import re
import shutil
import time

from harness import WEIR
from harness.pump import pumping
from harness.terminal import Terminal
from monitors import Report, Sensor
from results import Table
from rig import Figures, Rig, cpu_seconds, cpu_seconds_once_drained, sleep_into_next_second
from workloads import DEFAULT

SECONDS = 8  # Enough to fill what a sensor keeps for its viewers.
# Packets a second, and the arguments of weir-pump.
LOADS = {
    "10,000 flows": (1_000_000, "10000 --trace 1000000"),
    "The same 300,000 flows every second": (900_000, "new --trace 300000"),
    "A million flows, 250,000 new each second": (250_000, "new --trace 1000000"),
    "A million spoofed SYNs a second": (1_000_000, "spoof --trace 8000000"),
}


def _exactness(report: Report) -> str:
    if report.get("exact_except"):
        return "but for the flood"
    return "yes" if report["exact"] else "no"


def sizing(rig: Rig) -> list[Table]:
    """`weir run` under many flows: exactness, memory and CPU"""
    verdicts: dict[str, set[str]] = {name: set() for name in LOADS}

    def measure(name: str) -> Figures:
        rate, traffic = LOADS[name]
        with pumping(rig.link, *traffic.split()) as pump, Sensor(DEFAULT).watching(rig) as watch:
            before = cpu_seconds(watch.process.pid)
            for _ in range(SECONDS):
                sleep_into_next_second()
                pump.play(rate)
            counting = cpu_seconds_once_drained(watch.process.pid) - before
        watch.check_total(pump.played)
        verdicts[name].update(map(_exactness, watch.reports))
        (kernel_mib,) = re.findall(r"using (\d+) MiB of kernel memory", watch.process.stderr)
        return {
            "Kernel memory, MiB": int(kernel_mib),
            "Peak resident, MiB": watch.peak_mib,
            "User space, % of a core": 100 * counting / SECONDS,
            "Report and exit, CPU s": watch.closing_cpu_seconds,
        }

    table = Table.of("Traffic", rig.compare(LOADS, measure))
    exact = [" or ".join(sorted(verdict)) for verdict in verdicts.values()]
    rows = [[*row, text] for row, text in zip(table.rows, exact, strict=True)]
    return [Table([*table.header, "Exact"], rows)]


def top(rig: Rig) -> list[Table]:
    """`weir top` on an idle interface"""
    config = rig.file("weir.conf", DEFAULT)
    command = rig.link.receiver.command(WEIR, "top", "-f", config, "-i", rig.link.rx)

    def measure(_: str) -> Figures:
        began = time.monotonic()
        with contextlib.closing(Terminal(command, rig.folder / "top", (160, 44))) as view:
            view.expect("Quit")
            started = time.monotonic() - began
            view.expect("bit/s", without=["Waiting for the first figures"])
            shown, before = time.monotonic() - began, cpu_seconds(view.pid)
            time.sleep(SECONDS)
            idling = cpu_seconds(view.pid) - before
            view.press("q").wait()
        shutil.rmtree(view.folder)
        return {
            "Start, s": started,
            "First figures, s": shown,
            "% of a core": 100 * idling / SECONDS,
        }

    return [Table.of("View", rig.compare(["weir top, idle, 160 by 44"], measure))]
