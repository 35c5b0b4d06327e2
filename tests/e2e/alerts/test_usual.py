"""`> 5x usual` goes by the history. tests/unit/usual has what it learns from days of traffic."""

import os
import time

import pytest

from harness.pcap import START
from harness.sensor import Sensor

from .traffic import second_of, stream

HOUR, DAY = 3600, 86400
NIGHT = 2 * DAY + 18 * HOUR  # 02:00 on a Monday. START is 08:00 on a Friday, in UTC.
LINE = 'bpf "ports" "ours" "port 5000"\n'
TRIGGER = 'trigger "odd" "ports.ours > 5x usual"'
UTC = {"env": os.environ | {"TZ": "UTC"}}


def firings(replay):
    return [second_of(event["time"]) for event in replay.events("trigger")]


def test_a_new_run_knows_from_the_history_what_is_usual(replay):
    """It begins in mid-surge, which a sensor with no past would take for the level."""
    replay(LINE, stream(NIGHT - 2 * HOUR, 4 * HOUR, 0.1), **UTC)
    replay(LINE + TRIGGER, stream(NIGHT + DAY, HOUR, 0.1) + stream(NIGHT + DAY, 1200, 1.4), **UTC)
    (at,) = firings(replay)
    assert at - (NIGHT + DAY) <= 300
    assert replay.captures[0].about["unit"] == "x usual"


@pytest.mark.threads
def test_a_live_sensor_reads_its_history_too(weir, link, replay):
    """Without it, this steady traffic would be the level."""
    replay("", stream(int(time.time()) - START - 1800, 1700, 2))
    sensor = Sensor(weir, link, replay.folder, 'trigger "odd" "total > 5x usual pps" capture=no\n')
    link.start_traffic("--pace", "flows:pps=100,packets=10000")
    sensor.process.wait_for("odd trigger on")


def test_a_nightly_backup_becomes_usual_though_each_night_has_a_run_of_its_own(replay):
    for night in range(NIGHT, NIGHT + 12 * DAY, DAY):
        packets = stream(night - HOUR, 2 * HOUR, 0.1) + stream(night, 900, 1.9)
        replay(f"{LINE}{TRIGGER} capture=no", packets, "-a", "5m", **UTC)
    assert [round((at - NIGHT) / DAY) for at in firings(replay)] == [0, 1, 2]
