"""Running weir-pump, whose `--help` states the patterns and options."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .environment import PUMP
from .network import Link
from .process import Process, run


class Pump:
    """Gives packets to whichever program is in native XDP, or at tc, on a link's receiving end."""

    def __init__(self, process: Process) -> None:
        assert process.popen.stdin and process.popen.stdout
        self._process = process
        self._requests, self._answers = process.popen.stdin, process.popen.stdout
        self.played = 0
        self._answer()  # It has filled its trace.

    def play(self, packets: int) -> float:
        """The trace's next packets. Returns the CPU nanoseconds for each."""
        print(packets, file=self._requests, flush=True)
        played, nanoseconds = map(int, self._answer().split())
        self.played += played
        return nanoseconds / played

    def play_to_empty(self, packets: int) -> float:
        """The CPU nanoseconds for each packet that the pump and the test run take by themselves."""
        print(packets, "empty", file=self._requests, flush=True)
        return int(self._answer().split()[1]) / packets

    def _answer(self) -> str:
        line: str = self._answers.readline()
        assert line, f"the pump ended: {self._process}"
        return line


@contextlib.contextmanager
def pumping(link: Link, *arguments: object) -> Iterator[Pump]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = link.receiver.start(PUMP, "-i", link.rx, *arguments, **pipes)
    with process.popen, process:
        yield Pump(process)


def pump_file(path: Path, *arguments: object) -> Path:
    """Has weir-pump write one lap as a capture, and returns `path`."""
    run(PUMP, "-w", path, *arguments)
    return path
