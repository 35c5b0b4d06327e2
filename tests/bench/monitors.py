"""The real weir, on the receiving end of a link."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import WEIR, Link, Process, parse_reports, run
from rig import MONITOR_CPU, Rig, cpu_seconds, finish, pinned

Report = dict[str, Any]


@dataclass
class Watch:
    """One run. The fields that have defaults are set when it has ended."""

    process: Process
    start_up_seconds: float
    reports: list[Report] = field(default_factory=list)
    closing_cpu_seconds: float = 0
    peak_mib: float = 0

    def check_total(self, packets: int) -> None:
        counted = sum(report["total"]["packets"] for report in self.reports)
        assert counted == packets, f"{counted} packets of {packets} were counted by {self.process}"

    def stop(self) -> None:
        """Reads the peak itself, since that of wait4(2) includes this process's own."""
        pid = self.process.pid
        before = cpu_seconds(pid)
        os.kill(pid, signal.SIGTERM)
        while peak := Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2]:
            self.peak_mib = int(peak.split()[0]) / 1024
            time.sleep(0.002)
        self.closing_cpu_seconds = finish(self.process) - before


@dataclass(frozen=True)
class Dump:
    config: str
    options: tuple[str, ...] = ("--mirror", "--hook", "xdp")
    program: Path = WEIR
    name: str = "weir"  # Of its files, so that two can run at once.

    def command(self, rig: Rig) -> tuple[object, ...]:
        return "dump", "--format", "json", "-d", "1h"

    def output(self, rig: Rig, process: Process) -> str:
        return str(process.stdout)

    @contextlib.contextmanager
    def watching(self, rig: Rig, link: Link | None = None) -> Iterator[Watch]:
        link = link or rig.link
        config = rig.file(f"{self.name}.conf", self.config)
        words = self.program, *self.command(rig), "-f", config, "-i", link.rx, *self.options
        began = time.monotonic()
        process = link.receiver.start(*pinned(MONITOR_CPU, *words))
        process.wait_for("listening on", timeout=120)
        watch = Watch(process, time.monotonic() - began)
        yield watch
        watch.stop()
        watch.reports = parse_reports(self.output(rig, process))


@dataclass(frozen=True)
class Sensor(Dump):
    """`weir run`. Its period is usually so long that only its end closes one."""

    period: str = "1d"

    def command(self, rig: Rig) -> tuple[object, ...]:
        out = rig.folder / self.name
        return "run", "-a", self.period, "-o", out, "--socket", out.with_suffix(".sock")

    def output(self, rig: Rig, process: Process) -> str:
        stored = run(self.program, "dump", "--format", "json", "-o", rig.folder / self.name).stdout
        shutil.rmtree(rig.folder / self.name)
        return str(stored)
