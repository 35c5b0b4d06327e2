"""What `block floods` costs, with a flood and without one."""

import contextlib
import functools
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness import Link
from harness.environment import TRAFFIC
from harness.pump import pumping
from monitors import Sensor, Watch
from results import Table
from rig import SENDER_CPU, Figures, Rig, finish, pinned
from workloads import DEFAULT, EIGHTY_RULES

WATCH = re.sub(r"(?m)^(bpf|trigger).*", "", DEFAULT) + EIGHTY_RULES
WATCH += 'trigger "never" "total > 900 Gbit/s"\n'

Play = Callable[[], float]  # Plays some packets, and returns the CPU nanoseconds for each.


@dataclass(frozen=True)
class Case:
    traffic: str | None  # The pump's pattern. With None, frames really cross the link.
    hook: str
    turns: int


CASES = {
    "No flood, the programs alone": Case("campus", "xdp", 300),
    "A SYN flood, the programs alone": Case("spoof", "xdp", 200),
    "A SYN flood through the stack, at tc": Case(None, "tc", 15),
    "A SYN flood through the stack, at XDP": Case(None, "xdp", 15),
}


@contextlib.contextmanager
def _sensors(rig: Rig, home: str, hook: str) -> Iterator[list[tuple[Link, Watch]]]:
    """Two sensors on links of their own. Only the second has `block floods`."""
    with contextlib.ExitStack() as stack:
        pairs = []
        for name, block in ("counting", ""), ("blocking", "block floods\n"):
            link = Link(rig.namespace(), rig.namespace())
            link.receiver.ip(f"address add {link.receiver_ip}/24 dev {link.rx}")
            sensor = Sensor(f"{WATCH}home {home}\n{block}", ("--hook", hook), name=name)
            pairs.append((link, stack.enter_context(sensor.watching(rig, link))))
        yield pairs


def _in_turns(rig: Rig, plays: Sequence[Play], count: int) -> Figures:
    """The two take many short turns, since a difference of 3% is less than the machine's drift."""
    turns = [[play() for play in plays] for _ in range(rig.scaled(count))]
    return {
        "Without `block`, ns": statistics.median(off for off, _ in turns),
        "With it, ns": statistics.median(on for _, on in turns),
        "%": 100 * statistics.median(on / off for off, on in turns),
    }


def _until_blocked(plays: Sequence[Play], watch: Watch) -> None:
    deadline = time.monotonic() + 30
    while "is blocked" not in watch.process.stderr:
        assert time.monotonic() < deadline, f"the flood was not blocked by {watch.process}"
        for play in plays:
            play()


def _send_flood(link: Link) -> float:
    """The sender's CPU also runs the receiver's hook and stack, so its time includes both."""
    packets = 100_000
    command = pinned(SENDER_CPU, TRAFFIC, "-i", link.tx, f"syn-flood:packets={packets}")
    return finish(link.sender.start(*command)) * 1e9 / packets


def _measure(rig: Rig, case: Case) -> Figures:
    is_flood = case.traffic != "campus"
    home = "198.18.0.0/15" if is_flood else "192.0.2.0/24"
    with contextlib.ExitStack() as stack:
        sensors = stack.enter_context(_sensors(rig, home, case.hook))
        plays: list[Play] = []
        for link, _ in sensors:
            if case.traffic is None:
                plays.append(functools.partial(_send_flood, link))
            else:
                pump = stack.enter_context(pumping(link, case.traffic))
                plays.append(functools.partial(pump.play, 100_000))
        if is_flood:
            _until_blocked(plays, sensors[1][1])
        figures = _in_turns(rig, plays, case.turns)
    blocked = sum(report["total"]["blocked"] for report in sensors[1][1].reports)
    assert (blocked > 0) == is_flood
    return figures


def block(rig: Rig) -> list[Table]:
    """A sensor with the built-in configuration and 80 rules, without and with `block floods`"""
    return [Table.of("Case", rig.compare(CASES, lambda name: _measure(rig, CASES[name])))]
