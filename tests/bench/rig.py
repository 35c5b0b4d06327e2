"""The namespaces, the rounds, and the CPU time of a process."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self, TypeVar

from harness import Link, Namespace, Process, wait_until
from results import Samples

CPUS = sorted(os.sched_getaffinity(0))
SENDER_CPU, MONITOR_CPU = CPUS[0], CPUS[-1]  # The pump takes the first by itself.

Case = TypeVar("Case")
Figures = Mapping[str, float]


def pinned(cpu: int, *command: object) -> tuple[object, ...]:
    return "taskset", "--cpu-list", cpu, *command


def cpu_seconds(pid: int) -> float:
    """User and system time so far of a running process, in all its threads."""
    return time.clock_gettime(~pid << 3 | 2)  # What clock_getcpuclockid(3) returns.


def sleep_into_next_second() -> None:
    """weir takes its samples on the whole second."""
    time.sleep(1.05 - time.time() % 1)


def cpu_seconds_once_drained(pid: int) -> float:
    """Waits until weir has dealt with the sample that holds the present moment."""
    sleep_into_next_second()
    readings = [-1.0]

    def idle() -> bool:
        readings.append(cpu_seconds(pid))
        return readings[-1] - readings[-2] < 0.002

    wait_until(idle, "an idle weir", interval=0.15)
    return readings[-1]


def finish(process: Process) -> float:
    """Waits for a successful end, and returns the process's total CPU seconds."""
    _, outcome, usage = os.wait4(process.pid, 0)
    process.popen.returncode = os.waitstatus_to_exitcode(outcome)
    process.wait()
    return usage.ru_utime + usage.ru_stime


class Rig(contextlib.ExitStack):
    def __init__(self, rounds: int, quick: bool, against: Path | None) -> None:
        super().__init__()
        self.rounds, self.quick, self.against = rounds, quick, against
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weir-bench-")))

    def __enter__(self) -> Self:
        self.link = Link(self.namespace(), self.namespace())
        return self

    def namespace(self) -> Namespace:
        return self.enter_context(contextlib.closing(Namespace()))

    @contextlib.contextmanager
    def new_link(self) -> Iterator[Link]:
        with contextlib.closing(Namespace()) as sender, contextlib.closing(Namespace()) as receiver:
            yield Link(sender, receiver)

    def file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def scaled(self, packets: int) -> int:
        return packets // 10 if self.quick else packets

    def compare(
        self, cases: Iterable[Case], measure: Callable[[Case], Figures]
    ) -> dict[Case, dict[str, Samples]]:
        """Each round visits every case, so that a slow spell of the machine falls on all alike."""
        taken: dict[Case, list[Figures]] = {case: [] for case in cases}
        for done, case in enumerate(list(taken) * self.rounds):
            _show_progress(f"{done + 1} of {len(taken) * self.rounds}")
            taken[case].append(measure(case))
        _show_progress("")
        return {
            case: {name: Samples([figures[name] for figures in rounds]) for name in rounds[0]}
            for case, rounds in taken.items()
        }


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
