"""A full history: its size, sums up to a month, a query for one host, and updating the pages."""

import json
import random
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from harness import WEIR, Process
from harness.clock import WrongClock
from harness.packets import icmp_frame, tcp_frame, udp_frame
from harness.pcap import START
from results import Table
from rig import Figures, Rig, finish, sleep_into_next_second
from workloads import EVERYTHING

PERIOD = 30
WEEK = 7 * 86400 // PERIOD
MONTH = 31 * 86400 // PERIOD
HOST = "198.18.0.80"
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
FIRST_SECOND, LAST_SECOND = b"<t0>", b"<t1>"  # Stand where a record's time goes.


def _frames(chance: random.Random) -> Iterator[tuple[bytes, int]]:
    """Enough of everything to fill each list, from random addresses; ten flows are HOST's."""

    def address() -> str:
        return f"198.{chance.randrange(18, 20)}.{chance.randrange(256)}.{chance.randrange(256)}"

    def port() -> int:
        return chance.randrange(1024, 65536)

    for _ in range(10):
        yield tcp_frame(HOST, 443, address(), port()), chance.randrange(50_000, 60_000)
    for _ in range(100):
        sender, receiver = address(), address()
        yield tcp_frame(address(), port(), address(), port(), "S"), chance.randrange(60, 50_000)
        yield udp_frame(sender, port(), receiver, port()), chance.randrange(60, 50_000)
        yield icmp_frame(receiver, sender, 3, 3, bytes(28)), chance.randrange(70, 50_000)


def _period(chance: random.Random) -> bytes:
    records = [
        struct.pack("<III", 0, len(frame), length) + frame for frame, length in _frames(chance)
    ]
    return b"".join(FIRST_SECOND + record for record in records) + LAST_SECOND + records[0]


def _store(rig: Rig, folder: Path, periods: Sequence[bytes], numbers: Iterable[int]) -> float:
    """Returns the CPU seconds that it took."""
    config = rig.file("weir.conf", EVERYTHING)
    words = WEIR, "run", "-r", "-", "-f", config, "-o", folder
    process = rig.link.receiver.start(*words, stdin=subprocess.PIPE)
    with process.popen.stdin as pipe:
        pipe.write(FILE_HEADER)
        for number in numbers:
            start = START + PERIOD * number
            records = periods[number % len(periods)].replace(FIRST_SECOND, struct.pack("<I", start))
            pipe.write(records.replace(LAST_SECOND, struct.pack("<I", start + PERIOD - 1)))
    return finish(process)


def _store_live(rig: Rig, folder: Path, number: int) -> dict[str, str]:
    """Stores a moment of an idle link. Returns an environment whose clock stands at that time."""
    clock = WrongClock(rig.folder)
    clock.set(round(START + PERIOD * number + 1 - time.time()))
    words = "-i", rig.link.rx, "-f", rig.file("weir.conf", EVERYTHING), "-o", folder
    words += "--socket", rig.folder / "weir.sock"
    with rig.link.receiver.start(WEIR, "run", *words, env=clock.environment) as sensor:
        sensor.wait_for("listening")
        sleep_into_next_second()
        sensor.stop()
    return clock.environment


def _timed(rig: Rig, *words: object, env: dict[str, str] | None = None) -> tuple[Figures, Process]:
    began = time.monotonic()
    process = rig.link.receiver.start(WEIR, *words, env=env)
    cpu = finish(process)
    return {"seconds": time.monotonic() - began, "cpu": cpu}, process


def history(rig: Rig) -> list[Table]:
    """A week of 30 s periods with every list full: queries, and updating the pages"""
    chance = random.Random(1)
    periods = [_period(chance) for _ in range(64)]
    folder = rig.folder / "history"
    filling = _store(rig, folder, periods, range(WEEK))
    size = sum(file.stat().st_size for file in folder.glob("history.db*")) / 2**20
    first_report, _ = _timed(rig, "report", "-o", folder)
    stored = WEEK

    def query(*words: str) -> Figures:
        figures, process = _timed(rig, "dump", "-o", folder, "--host", HOST, *words)
        assert process.stdout.count("\n") >= WEEK, "the history does not hold the whole week"
        return figures

    # Its own folder, so that the other jobs measure a week alone.
    month = rig.folder / "month"
    _store(rig, month, periods, range(MONTH))

    def sum_of(days: int) -> Figures:
        source, end = (month, MONTH) if days > 7 else (folder, stored)
        since = f"@{START + PERIOD * end - days * 86400}"
        figures, process = _timed(rig, "dump", "-o", source, "--sum", "--json", "--since", since)
        assert json.loads(process.stdout)["periods"] == days * WEEK // 7
        return figures

    def update(from_file: int, live: bool) -> Figures:
        nonlocal stored
        if from_file:
            _store(rig, folder, periods, range(stored, stored + from_file))
        env = _store_live(rig, folder, stored + from_file) if live else None
        stored += from_file + live
        return _timed(rig, "report", "-o", folder, env=env)[0]

    jobs: dict[str, Callable[[], Figures]] = {
        "The sum of a day": lambda: sum_of(1),
        "The sum of the week": lambda: sum_of(7),
        "The sum of a month": lambda: sum_of(31),
        "One host, in every period, as a table": query,
        "The same, as JSON": lambda: query("--format", "json"),
        "Report: a sensor's new period": lambda: update(0, live=True),
        "Report: ten new periods, every graph due": lambda: update(9, live=True),
        "Report: a file's period, every host due": lambda: update(1, live=False),
    }
    figures = rig.compare(jobs, lambda name: jobs[name]())
    rows = [[name, *row.values()] for name, row in figures.items()]
    rows.append(
        ["Report: the whole week, the first time", *(f"{v:.1f}" for v in first_report.values())]
    )
    cost = [[f"{size:.0f}", f"{1000 * filling / WEEK:.1f}"]]
    return [
        Table(["Job", "Seconds", "CPU seconds"], rows),
        Table(["history.db, MiB", "CPU ms to count, rank and store a period"], cost),
    ]
