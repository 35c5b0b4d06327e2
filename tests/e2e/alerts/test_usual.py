"""`> 5x usual`, on generated days."""

import math
import os
import random
import time

import pytest

from harness import write_pcap
from harness.pcap import START
from harness.sensor import Sensor
from verdicts import wire

from .traffic import number, second_of, stream

HOUR, DAY = 3600, 86400
MONDAY = 2 * DAY + 16 * HOUR  # START is 08:00 on a Friday, in UTC.
CONFIG = 'bpf "ports" "dns" "port 53"\ntrigger "odd" "ports.dns > 5x usual" capture=no\n'
FRAME = wire.udp(0, number("192.0.2.5"), 4000, number("198.19.0.1"), 53, 18)[1]
UTC = {"env": os.environ | {"TZ": "UTC"}}


def rhythm(at):
    """Packets a second. The day has fifteen times the night, and a weekend a third of that."""
    day, hour = divmod((START + at) / HOUR, 24)
    daylight = 1 / (1 + math.exp(2 * (8 - hour))) / (1 + math.exp(hour - 18))
    return 0.1 + 1.4 * daylight * (1 / 3 if (day + 3) % 7 >= 5 else 1)


def days(start, end, surges=()):
    """Each surge is (start, seconds, multiple). Every five minutes have a level of their own."""
    rng = random.Random(f"{os.environ.get('WEIR_SEED', 1)} {start}")
    for step in range(start, end, 300):
        noise = rng.lognormvariate(0, 0.2)
        rate = rhythm(step) * next(
            (m for begin, s, m in surges if begin <= step < begin + s), noise
        )
        at = step + rng.expovariate(rate)
        while at < step + 300:
            yield at, FRAME, rng.choice((80, 80, 120, 500))
            at += rng.expovariate(rate)


def firings(replay):
    return [second_of(event["time"]) for event in replay.events("trigger")]


def test_a_week_fires_on_each_surge_and_at_no_other_time(replay):
    night = MONDAY + 3 * DAY + 2 * HOUR
    surges = [
        (MONDAY + 14 * HOUR, 600, 10),  # With no day to go by.
        (MONDAY + DAY + 14 * HOUR, 1800, 8),  # Yesterday's has not been learned.
        (night, 900, 9),
        (MONDAY + 4 * DAY + 19 * HOUR, 4 * HOUR, 12),  # Nor is one that lasts.
        (MONDAY + 6 * DAY + 12 * HOUR, 600, 8),
    ]
    assert 9 * rhythm(night) < rhythm(night + 10 * HOUR)
    file = write_pcap(
        replay.folder / "week.pcap", days(MONDAY, MONDAY + 7 * DAY + 12 * HOUR, surges)
    )
    fired = firings(replay(CONFIG, file, "-a", "1h", **UTC))
    assert len(fired) == len(surges), replay.log
    for at, (start, _, _) in zip(fired, surges, strict=True):
        assert 0 < at - start <= 300


def test_a_new_run_knows_from_the_history_what_is_usual(replay):
    """It begins in mid-surge, which a sensor with no past would take for the level."""
    night = MONDAY + DAY + 2 * HOUR
    replay(CONFIG.splitlines()[0], list(days(MONDAY, MONDAY + 4 * HOUR)), **UTC)
    replay(CONFIG, list(days(night, night + HOUR, [(night, 1200, 15)])), **UTC)
    (at,) = firings(replay)
    assert at - night <= 300


@pytest.mark.threads
def test_a_live_sensor_reads_its_history_too(weir, link, replay):
    """Without it, this steady traffic would be the level."""
    replay("", stream(int(time.time()) - START - 1800, 1700, 2))
    sensor = Sensor(weir, link, replay.folder, 'trigger "odd" "total > 5x usual pps" capture=no\n')
    link.start_traffic("--pace", "flows:pps=100,packets=10000")
    sensor.process.wait_for("odd trigger on")


def test_a_nightly_backup_becomes_usual(replay):
    nights = [MONDAY + day * DAY + 2 * HOUR for day in range(12)]
    packets = [p for at in nights for p in days(at - HOUR, at + HOUR, [(at, 900, 20)])]
    for night in nights:
        replay(CONFIG, [p for p in packets if abs(p[0] - night) <= HOUR], "-a", "5m", **UTC)
    assert [round((at - nights[0]) / DAY) for at in firings(replay)] == [0, 1, 2]


@pytest.mark.parametrize(("unit", "fires"), [("", [61, 121]), ("pps", [61]), ("bit/s", [121])])
def test_a_young_sensor_goes_by_its_recent_level(replay, unit, fires):
    """Many small packets, and then a few large ones."""
    packets = stream(0, 180, 10, size=1000) + stream(60, 1, 600, size=60)
    packets += [(at, frame, 60000) for at, frame, _ in stream(120, 1, 20)]
    replay(f'trigger "odd" "total > 5x usual {unit}"\n', packets)
    assert firings(replay) == fires
    assert replay.captures[0].about["unit"] == "x usual"
