"""CPU nanoseconds a packet, for packets that the pump plays back to back.

All costs are above that of an empty program, which is the pump's and the test run's own.
"""

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from harness.pump import Pump, pumping
from kernel import baseline_attached
from monitors import Dump, Watch
from rig import Rig, cpu_seconds, sleep_into_next_second

# A turn lasts about 10 ms. That is short beside the machine's slow spells, and long beside the time
# that a program takes to fill the CPU's caches again.
TURN = 100_000
# In its first seconds a monitor sizes its tables, finds a flood and saves its capture.
WARMING_SECONDS, MEASURED_SECONDS = 3, 4


@dataclass
class Cost:
    kernel: float
    user: float
    watch: Watch

    @property
    def total(self) -> float:
        return self.kernel + self.user


@dataclass(frozen=True)
class Contender:
    monitor: Dump
    traffic: str  # The arguments of weir-pump.


class _Lane:
    """A monitor and its pump, on a link of their own."""

    def __init__(self, watch: Watch, pump: Pump) -> None:
        self.watch, self.pump = watch, pump
        self.turns: list[list[float]] = []  # The cost of each turn of each second.
        self.empty_turns: list[float] = []
        self.cpu_seconds: list[float] = []  # Those of the monitor, when each second begins.

    def begin_second(self) -> None:
        self.turns.append([])
        self.cpu_seconds.append(cpu_seconds(self.watch.process.pid))

    def take_turn(self) -> None:
        if len(self.turns[-1]) % 10 == 0:
            self.empty_turns.append(self.pump.play_to_empty(TURN))
        self.turns[-1].append(self.pump.play(TURN))

    def cost(self, seconds: int) -> Cost:
        """Leaves out the last second played, since a monitor works on its packets in the next."""
        turns = [turn for second in self.turns[-seconds - 2 : -2] for turn in second]
        user = self.cpu_seconds[-1] - self.cpu_seconds[-seconds - 1]
        kernel = statistics.mean(turns) - statistics.mean(self.empty_turns)
        return Cost(kernel, user * 1e9 / (len(turns) * TURN), self.watch)


def _play_second(lanes: Sequence[_Lane], turns: int | None) -> None:
    """Gives each lane that many turns, or else as many as fit into the second."""
    # It ends a little early, so that the CPU times are read before the monitors wake.
    end = (time.time() + 0.1) // 1 + 0.98
    for lane in lanes:
        lane.begin_second()
    while time.time() < end if turns is None else len(lanes[0].turns[-1]) < turns:
        for lane in lanes:
            lane.take_turn()
    time.sleep(max(0, end - time.time()))


def measure_costs(rig: Rig, contenders: Sequence[Contender], rate: int | None = None) -> list[Cost]:
    """Runs the monitors at the same time and feeds them in short turns, so that a slow spell of the
    machine falls on all alike. Each gets `rate` packets a second, or else all that fit."""
    warming, measured = (1, 1) if rig.quick else (WARMING_SECONDS, MEASURED_SECONDS)
    with contextlib.ExitStack() as stack:
        lanes = []
        for number, contender in enumerate(contenders):
            link = stack.enter_context(rig.new_link())
            monitor = dataclasses.replace(contender.monitor, name=f"weir{number}")
            watch = stack.enter_context(monitor.watching(rig, link))
            pump = stack.enter_context(pumping(link, *contender.traffic.split()))
            lanes.append(_Lane(watch, pump))
        sleep_into_next_second()
        for _ in range(warming + measured + 1):
            _play_second(lanes, rate and max(1, rig.scaled(rate) // TURN))
        for lane in lanes:
            lane.begin_second()
    for lane in lanes:
        lane.watch.check_total(lane.pump.played)
    return [lane.cost(measured) for lane in lanes]


def textbook_cost(rig: Rig, traffic: str) -> float:
    with pumping(rig.link, *traffic.split()) as pump, baseline_attached("lru_counter", rig.link):
        pump.play(rig.scaled(500_000))  # Fills its table.
        return pump.play(rig.scaled(1_000_000)) - pump.play_to_empty(rig.scaled(1_000_000))
