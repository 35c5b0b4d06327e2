"""CPU nanoseconds a packet, for packets that the pump plays back to back."""

import itertools
import statistics
from dataclasses import dataclass

from harness.pump import Pump
from kernel import baseline_attached
from monitors import Dump, Watch
from rig import Rig, cpu_seconds, cpu_seconds_once_drained, sleep_into_next_second

PACKETS = 12_000_000


@dataclass
class Cost:
    kernel: float
    user: float
    watch: Watch

    @property
    def total(self) -> float:
        return self.kernel + self.user


class Meter:
    """Gives costs above that of an empty program, which is the pump's and the test run's own."""

    def __init__(self, rig: Rig, pump: Pump) -> None:
        self.rig, self.pump = rig, pump
        with baseline_attached("empty", rig.link):
            self.empty = pump.play(rig.scaled(4_000_000))

    def textbook(self) -> float:
        with baseline_attached("lru_counter", self.rig.link):
            self.pump.play(self.rig.scaled(500_000))  # Fills its table.
            return self.pump.play(self.rig.scaled(1_500_000)) - self.empty

    def weir(self, monitor: Dump, packets: int = PACKETS) -> Cost:
        packets = self.rig.scaled(packets)
        with monitor.watching(self.rig) as watch:
            before = cpu_seconds(watch.process.pid)
            kernel = self.pump.play(packets) - self.empty
            user = cpu_seconds_once_drained(watch.process.pid) - before
        watch.check_total(packets)
        return Cost(kernel, user * 1e9 / packets, watch)

    def steady(self, monitor: Dump, rate: int, seconds: int = 5) -> Cost:
        """Gives each second the same packets, however fast the monitor is, and leaves out the first
        two. User space's cost depends on a second's flows, which would hide a small difference."""
        rate, seconds = self.rig.scaled(rate), 1 if self.rig.quick else seconds

        with monitor.watching(self.rig) as watch:
            readings, kernels = [], []
            for _ in range(3 + seconds):
                sleep_into_next_second()
                readings.append(cpu_seconds(watch.process.pid))
                kernels.append(self.pump.play(rate) - self.empty)
        watch.check_total(len(kernels) * rate)
        kernel = statistics.median(kernels[2:])
        user = statistics.median(b - a for a, b in itertools.pairwise(readings[2:])) * 1e9 / rate
        return Cost(kernel, user, watch)
