"""Each exec= that is due runs, and once it has ended is followed by exactly one exec_end= with the
same hosts and filter. The unit tests play random sequences; these need the whole program."""

import fcntl
import shutil
import signal
from collections import Counter

import pytest

from harness import wait_until, write_pcap
from harness.packets import udp_frame
from harness.sensor import Sensor, tcpdump_count
from verdicts import wire

from .traffic import HOME, TARGET, flood, number, stream

LIVE_TARGET = "198.19.255.5"
LIVE_FLOOD = "--pace", "reflection:packets=12000,pps=6000"


def undone_firings(replay):
    """Checks the rule, and returns the victims of each firing."""
    waiting = Counter()
    for call in replay.calls():
        told = call["TRIGGER"], call["CULPRITS"], call["VICTIMS"], call["FILTER"]
        waiting[told] += 1 if call["EVENT"] == "trigger" else -1
        assert waiting[told] >= 0, f"nothing to undo: {told}"
    assert not +waiting, "never undone"
    return [call["VICTIMS"] for call in replay.told("trigger")]


def block(replay):
    return f'trigger "block" "floods > 0" capture=no {replay.hooks}\n'


@pytest.mark.parametrize("saves", ["yes", "no"])
def test_a_slow_exec_ends_before_its_undo_and_that_before_the_next_firing(replay, saves):
    rule = f'trigger "t" "total > 100 pps" cooldown=1s capture={saves} {replay.slow_hooks(0.5)}\n'
    replay(rule, stream(0, 20, 2) + stream(3, 1, 200) + stream(6, 1, 200))
    assert [call["EVENT"] for call in replay.calls()] == ["trigger", "rearm"] * 2


def test_a_flood_that_spreads_before_a_restart_is_undone_as_it_was_done(replay):
    replay(HOME + block(replay), flood(0, 3) + flood(3, 3, "192.0.2.0", 12000, hosts=256))
    assert replay.told("rearm") == []
    replay(HOME + block(replay), stream(10, 60, 1))
    assert undone_firings(replay) == [TARGET, "192.0.2.0/24"]


def test_a_rule_that_proves_harmful_is_undone_while_the_flood_goes_on(replay):
    """The target asks a time server, whose answer looks just like the flood."""
    server = "198.19.0.123"
    ends = number(TARGET), 40123, number(server), 123
    query = [wire.udp(5.5, *ends, 440), wire.udp(5.6, *ends[2:], *ends[:2], 440)]
    replay(HOME + block(replay), flood(0, 12, rate=2000) + query)
    answers = f"ip[12:2] == {number(server) >> 16} and ip[14:2] == {number(server) & 0xFFFF}"
    told = [
        (call["EVENT"], tcpdump_count(replay.file, f"({call['FILTER']}) and {answers}"))
        for call in replay.calls()
    ]
    assert told == [("trigger", 1), ("rearm", 1), ("trigger", 0)]
    (event,) = replay.events("changed")
    assert "needs its earlier filter removed" in event["text"]


def test_a_trigger_that_is_gone_after_a_restart_is_undone(replay):
    replay(HOME + block(replay), flood(0, 3))
    replay(HOME, flood(4, 2))
    assert undone_firings(replay) == [TARGET]


def test_an_open_incident_from_before_the_journal_is_undone(replay):
    replay(HOME + block(replay), flood(0, 3))
    shutil.rmtree(replay.out / "programs", ignore_errors=True)
    replay(HOME + block(replay), stream(10, 60, 1))
    assert undone_firings(replay) == [TARGET]


def test_a_sensor_without_a_history_undoes_all_when_it_stops(weir, replay, open_path):
    (open_path / "weir.conf").write_text(HOME + block(replay))
    file = write_pcap(open_path / "in.pcap", flood(0, 3))
    weir.run("run", "-r", file, "-f", open_path / "weir.conf", "-m", open_path / "mon.lite")
    assert undone_firings(replay) == [TARGET]


def test_forty_floods_at_once(weir, link, replay, open_path):
    targets = [f"198.19.{6 * i}.5" for i in range(40)]
    gate = open_path / "gate"
    config = "suspect_sources 100\n" + block(replay).replace('exec="', f'exec="flock -s {gate} ')
    with gate.open("w") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        sensor = Sensor(weir, link, open_path, config)
        link.traffic("--pace", *(f"reflection:dst={to},packets=1800,pps=600" for to in targets))
        sensor.process.wait_for("block trigger on", 40)
    wait_until(lambda: len(replay.calls()) == 40, "all programs", interval=0.2)
    sensor.reload("")
    sensor.process.stop()
    assert sorted(undone_firings(replay)) == sorted(targets)


@pytest.mark.threads
def test_a_stop_with_twenty_triggers_on(weir, link, replay, open_path):
    hooks = replay.hooks.replace('hook.log 0"', 'hook.log 0.5"')
    config = "".join(f'trigger "t{i}" "total < 1M pps" capture=no {hooks}\n' for i in range(20))
    sensor = Sensor(weir, link, open_path, config)
    wait_until(lambda: len(replay.calls()) >= 16, "the programs")
    sensor.process.stop()
    assert len(replay.told("rearm")) == 20


def test_a_reload_that_removes_an_incidents_trigger_undoes_it(weir, link, replay, open_path):
    sensor = Sensor(weir, link, open_path, block(replay))
    link.traffic(*LIVE_FLOOD)
    wait_until(replay.calls, "exec=")
    sensor.reload("suspects on\n")
    wait_until(lambda: replay.told("rearm"), "exec_end=", timeout=10)
    sensor.process.stop()
    assert undone_firings(replay) == [LIVE_TARGET]


def test_what_a_killed_sensor_left_is_undone_by_the_next(weir, link, replay, open_path):
    sensor = Sensor(weir, link, open_path, f'trigger "t" "total > 9 pps" {replay.hooks}\n')
    frame = udp_frame("198.18.0.1", 4000, LIVE_TARGET, 9)

    def has_run():
        link.send([frame] * 5)
        records = [path.read_text() for path in sensor.out.glob("programs/*.json")]
        return replay.calls() and all('"busy_until": "1970' in text for text in records)

    wait_until(has_run, "exec=")
    sensor.process.stop(signal.SIGKILL, status=-signal.SIGKILL)
    sensor.start()
    wait_until(lambda: replay.told("rearm"), "exec_end=", timeout=10)
    sensor.process.stop()
    assert undone_firings(replay) == [LIVE_TARGET]
