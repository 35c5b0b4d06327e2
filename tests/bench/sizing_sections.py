"""Memory and CPU with the default configuration."""

import contextlib
import json
import shutil
import sys
import time

from harness import SOURCE, WEIR, run
from harness.pump import pumping
from harness.terminal import Terminal
from memory import memory_mib
from monitors import Report, Sensor
from results import Table, figure
from rig import Figures, Rig, cpu_seconds, cpu_seconds_once_drained, sleep_into_next_second
from workloads import DEFAULT

SECONDS = 8  # Enough to fill what a sensor keeps for its viewers.
# Packets a second, and the arguments of weir-pump.
LOADS = {
    "None": (0, "1 --trace 1"),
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
            before, memory = cpu_seconds(watch.process.pid), 0.0
            for _ in range(SECONDS):
                sleep_into_next_second()
                if rate:
                    pump.play(rate)
                memory = max(memory, memory_mib(watch.process.pid))
            counting = cpu_seconds_once_drained(watch.process.pid) - before
        watch.check_total(pump.played)
        verdicts[name].update(map(_exactness, watch.reports))
        return {
            "Memory, MiB": memory,
            "User space, % of a core": 100 * counting / SECONDS,
            "Report and exit, CPU s": watch.closing_cpu_seconds,
        }

    table = Table.of("Traffic", rig.compare(LOADS, measure))
    exact = [" or ".join(sorted(verdict)) for verdict in verdicts.values()]
    rows = [[*row, text] for row, text in zip(table.rows, exact, strict=True)]
    return [Table([*table.header, "Exact"], rows)]


def million(rig: Rig) -> list[Table]:
    """The same million flows every second, with max_flows raised"""
    config, flows = DEFAULT + "max_flows 1100000\n", 1_000_000
    # After some fifteen seconds, each new sample makes an old one lose its rows, which takes time.
    warming, measured = (2, 2) if rig.quick else (18, 6)

    def load(pid: int) -> Figures:
        readings, memory = [], 0.0
        with pumping(rig.link, "new", "--trace", flows) as pump:
            for _ in range(warming + measured):
                sleep_into_next_second()
                readings.append(cpu_seconds(pid))
                pump.play(flows)
                memory = max(memory, memory_mib(pid))
        busy = (readings[-1] - readings[-1 - measured]) / measured
        return {"User space, % of a core": 100 * busy, "Memory, MiB": memory}

    def of_sensor() -> Figures:
        with Sensor(config).watching(rig) as watch:
            figures = load(watch.process.pid)
        assert all(report["exact"] for report in watch.reports)
        return figures

    def of_view() -> Figures:
        words = "top", "-f", rig.file("weir.conf", config), "-i", rig.link.rx, *Sensor("").options
        command = rig.link.receiver.command(WEIR, *words)
        with contextlib.closing(Terminal(command, rig.folder / "top", (160, 44))) as view:
            view.expect("bit/s", without=["Waiting for the first figures"])
            figures = load(view.pid)
            view.expect("exact", "10 s", without=["inexact"])
            view.press("q").wait()
        shutil.rmtree(view.folder)
        return figures

    programs = {"weir run": of_sensor, "weir top": of_view}
    return [Table.of("Program", rig.compare(programs, lambda name: programs[name]()))]


def small(rig: Rig) -> list[Table]:
    """A sensor and `weir top` together, in an emulated guest with 512 MB. It takes one round."""
    guest = SOURCE / "scripts/vm", "--kernel", "6.12", "--memory", 512
    script = (
        f"PYTHONPATH={SOURCE}/tests/e2e",
        sys.executable,
        SOURCE / "tests/bench/small_machine.py",
    )
    output = run(*guest, "env", *script, timeout=900).stdout
    peaks = json.loads(output[output.index("{") :].splitlines()[0])
    return [Table(["Traffic", "Memory, MiB"], [[name, figure(mib)] for name, mib in peaks.items()])]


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
