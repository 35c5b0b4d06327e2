"""The namespaces, the monitors under test, and the measurement that most sections share."""

import contextlib
import os
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import TRAFFIC, WEIR, Link, Namespace, parse_reports
from kernel import baseline_attached, run_time, run_time_statistics, xdp_program
from results import Samples

CPUS = sorted(os.sched_getaffinity(0))
SENDER_CPU, MONITOR_CPU = CPUS[0], CPUS[-1]


def pinned(cpu, *command):
    return "taskset", "--cpu-list", cpu, *command


def cpu_seconds(process):
    """User and system time so far of a running process, in all its threads."""
    return time.clock_gettime(~process.pid << 3 | 2)  # What clock_getcpuclockid(3) returns.


def finish(process, number=None, status=0):
    """Waits for the end, checks the status, and sets the process's total `cpu` seconds."""
    if number:
        os.kill(process.pid, number)
    _, outcome, usage = os.wait4(process.pid, 0)
    process.popen.returncode = os.waitstatus_to_exitcode(outcome)
    process.cpu = usage.ru_utime + usage.ru_stime
    return process.wait(status)


class Rig(contextlib.ExitStack):
    def __init__(self, rounds, quick):
        super().__init__()
        self.rounds, self.quick = rounds, quick
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))

    def __enter__(self):
        self.link = Link(self.namespace(), self.namespace())
        return self

    def namespace(self):
        return self.enter_context(contextlib.closing(Namespace()))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def compare(self, cases, measure):
        """{case: {figure: Samples}}, from a `measure` that gives {figure: number} for one case.

        Each round visits every case, so that a slow spell of the machine falls on all alike.
        """
        taken = {case: [] for case in cases}
        for done, case in enumerate(list(taken) * self.rounds):
            _show_progress(f"{done + 1} of {len(taken) * self.rounds}")
            taken[case].append(measure(case))
        _show_progress("")
        return {
            case: {name: Samples(figures[name] for figures in rounds) for name in rounds[0]}
            for case, rounds in taken.items()
        }

    def send(self, load, warming=False, links=None):
        """One sender on each link, each on its own CPU. Returns their CPU seconds."""
        senders = [
            link.sender.start(*pinned(cpu, TRAFFIC, "-i", link.tx, load.stream(warming, index)))
            for index, (link, cpu) in enumerate(zip(links or [self.link], CPUS, strict=False))
        ]
        return sum(finish(sender).cpu for sender in senders)

    def live_cost(self, monitor, load, links=None):
        """Nanoseconds a packet in the XDP program, in user space, and in all."""
        links = links or [self.link]
        with (
            monitor.watching(self, links) as process,
            xdp_program(links[0]) as program,
            run_time_statistics(),
        ):

            def clocks():
                user = cpu_seconds(process) if process else 0
                return *run_time(program), user, time.monotonic()

            self.send(load, True, links)
            before = clocks()
            sending = self.send(load, False, links)
            kernel, runs, user, seconds = (b - a for a, b in zip(before, clocks(), strict=True))
        assert runs == load.packets * len(links), f"{monitor} ran {runs} times for {load}"
        return {
            "kernel": kernel / runs,
            "user": user * 1e9 / runs,
            "path": (sending + user) * 1e9 / runs,
            "pps": runs / seconds,
        }


def _show_progress(text):
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Baseline:
    name: str
    program: str

    def watching(self, _rig, links):
        return baseline_attached(self.program, links)

    def __str__(self):
        return self.name


EMPTY = Baseline("Empty XDP program", "empty")
LRU = Baseline("Plain LRU_HASH counter", "lru_counter")


@dataclass(frozen=True)
class WeirDump:
    """The real program. When it has stopped, its process has `report` and `counted`."""

    name: str
    config: str
    options: tuple = ("--mirror", "--hook", "xdp")

    def start(self, rig, links, *command):
        interfaces = [word for link in links for word in ("-i", link.rx)]
        words = WEIR, *command, "-f", rig.file("weir.conf", self.config), *interfaces, *self.options
        return (
            links[0]
            .receiver.start(*pinned(MONITOR_CPU, *words))
            .wait_for("listening on", timeout=120)
        )

    @contextlib.contextmanager
    def watching(self, rig, links):
        process = self.start(rig, links, "dump", "--format", "json", "-d", "1h")
        yield process
        (process.report,) = parse_reports(finish(process, signal.SIGTERM).stdout)
        process.counted = process.report["total"]["packets"]

    def __str__(self):
        return self.name


class WeirSensor(WeirDump):
    @contextlib.contextmanager
    def watching(self, rig, links):
        process = self.start(
            rig, links, "run", "-o", rig.folder / "out", "--socket", rig.folder / "socket"
        )
        yield process
        finish(process, signal.SIGTERM)
