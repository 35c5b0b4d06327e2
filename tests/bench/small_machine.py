"""Runs in a small guest: a sensor and `weir top` at once, with their default settings.

Each has a link of its own, and so maps of its own. It prints the most memory that they took.
"""

import contextlib
import json
import time

from harness import WEIR
from harness.pump import pumping
from harness.terminal import Terminal
from memory import memory_mib
from monitors import Sensor
from rig import Rig
from workloads import DEFAULT

# Each pattern is played for longer than the ten seconds that a view keeps whole.
SECONDS = 12
PATTERNS = {"Spoofed SYNs": "spoof", "Answered connections": "connections", "Campus": "campus"}


def main() -> None:
    with Rig(1, False, None) as rig, rig.new_link() as viewed, contextlib.ExitStack() as stack:
        sensor = stack.enter_context(Sensor(DEFAULT, period="30").watching(rig)).process
        command = viewed.receiver.command(WEIR, "top", "--mirror", "--hook", "xdp", "-i", viewed.rx)
        view = stack.enter_context(contextlib.closing(Terminal(command, rig.folder / "top")))
        view.expect("bit/s", without=["Waiting for the first figures"])
        peaks = {"No traffic": memory_mib(sensor.pid, view.pid)}
        for name, pattern in PATTERNS.items():
            traffic = pattern, "--trace", 200_000
            with pumping(rig.link, *traffic) as one, pumping(viewed, *traffic) as other:
                end = time.monotonic() + SECONDS
                while time.monotonic() < end:
                    for pump in one, other:
                        pump.play(50_000)
                    peaks[name] = max(peaks.get(name, 0), memory_mib(sensor.pid, view.pid))
            if pattern == "spoof":
                sensor.wait_for("flood at 198.18.7.7")
                view.expect("flood-target  198.18.7.7")
    print(json.dumps(peaks))


if __name__ == "__main__":
    main()
