"""Whatever stops a sensor from storing, it says so, and resumes when it can."""

import contextlib
import errno
import os
import shutil

import pytest

from harness import run, traffic_file, wait_until, write_pcap
from harness.packets import udp_frame
from harness.pcap import START
from harness.program import events_of, start_of
from harness.sensor import Sensor, monlite_field

FRAME = udp_frame("198.18.0.1", 4000, "198.19.0.1", 53, size=100)
RESERVE = (16 << 20) // 20
LISTS = "topn_ip 200\ntopn_port 200\ntopn_syn 200\n"


@pytest.fixture
def disk(namespace, open_path):
    """A file system of 16 MiB."""
    (disk := open_path / "disk").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=16m", "weir-test", disk)
    yield disk
    run("umount", "--lazy", disk)


def fill(disk, leaving=0):
    with open(disk / "ballast", "wb", buffering=0) as ballast, pytest.raises(OSError) as full:
        while ballast.write(bytes(1 << 20)):
            pass
    assert full.value.errno == errno.ENOSPC
    os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - leaving)


def packets_in(reports):
    return sum(report["total"]["packets"] for report in reports)


@pytest.fixture
def replay(weir, disk, tmp_path, config_file):
    """Call it for that many busy seconds in the history on `disk`; gives the log."""

    def play(seconds):
        pattern = f"new-flows:packets={300 * seconds}"
        capture = traffic_file(tmp_path / "in.pcap", "-d", f"{seconds}s", pattern)
        return weir.run("run", "-r", capture, "-a", 1, "-f", config_file(LISTS), "-o", disk).stderr

    return play


def test_a_history_that_fills_its_disk_gives_up_its_oldest_periods(weir, disk, replay):
    log = replay(1200)
    assert log.count("the oldest periods make way") == 1 and "cannot" not in log
    starts = [round(start_of(report)) for report in weir.reports("-o", disk, "--top", 0)]
    assert 200 < len(starts) < 1000
    assert starts == list(range(starts[0], int(monlite_field(disk / "mon.lite", "time", 1)) + 1))
    assert shutil.disk_usage(disk).free > 1 << 20


def test_a_disk_that_something_else_fills_costs_a_period_for_a_period(weir, disk, replay, link):
    replay(100)
    fill(disk, leaving=400 << 10)
    sensor = Sensor(weir, link, disk.parent, LISTS, "-a", 1, out=disk)
    link.traffic("--pace", "-d", "4s", "new-flows:packets=1200")
    assert "cannot" not in sensor.process.stop().stderr
    assert len(sensor.stored()) >= 98


def test_a_history_that_was_set_aside_goes_before_any_period(weir, disk, replay):
    aside = disk / "history.db.damaged-20200101T000000Z"
    aside.write_bytes(bytes(11 << 20))
    assert "is removed" not in replay(20) and aside.exists()
    log = replay(200)
    assert f"{aside} is removed" in log and "periods make way" not in log
    assert not aside.exists() and len(weir.reports("-o", disk, "--top", 0)) == 200


def test_the_pages_leave_the_sensor_its_room(weir, disk, tmp_path, config_file):
    config = config_file("home 0.0.0.0/0\ntopn_ip 20\n")

    def store(start):
        """Two periods, and far more hosts than the disk has room for pages of."""
        words = "-d", "60s", "--origin", START + start, "--seed", 1 + start, "--anywhere"
        capture = traffic_file(tmp_path / "in.pcap", *words, "syn-flood:packets=10000")
        log = weir.run("run", "-r", capture, "-f", config, "-o", disk).stderr
        assert "cannot write" not in log and "make way" not in log

    for start in range(0, 6 * 1800, 1800):
        store(start)
    log = weir.run("report", "-o", disk, status=1).stderr
    assert "of the pages in" in log and "kept for the sensor" in log
    assert "The disk is nearly full" in (disk / "www/index.html").read_text()
    assert shutil.disk_usage(disk).free > RESERVE

    # As the history grows, the pages of hosts make way.
    host_pages = len(list(disk.glob("www/hosts-*")))
    for start in range(6 * 1800, 8 * 1800, 1800):
        store(start)
    weir.run("report", "-o", disk, status=1)
    assert 0 < len(list(disk.glob("www/hosts-*"))) < host_pages
    summed = weir.report("-o", disk, "--sum")
    assert summed["periods"] == 16 and summed["total"]["packets"] == 80_000


@pytest.mark.parametrize("short", ["state.db", ".rrd", ".kept"])
def test_the_baselines_and_their_state_leave_the_reserve(weir, disk, tmp_path, short):
    def store(time):
        weir.run("run", "-r", write_pcap(tmp_path / "in.pcap", [(time, FRAME)]), "-o", disk)

    store(0)
    if short == ".kept":  # A baseline is copied before it crosses a long gap.
        weir.run("report", "-o", disk)
        store(7200)
    fill(disk, leaving=RESERVE + (50 << 10) if short == "state.db" else 2 * RESERVE)
    log = weir.run("report", "-o", disk, status=1).stderr
    assert short in log and "kept for the sensor" in log
    assert shutil.disk_usage(disk).free > RESERVE
    (disk / "ballast").unlink()
    weir.run("report", "-o", disk)


def test_periods_wait_while_the_disk_is_full(weir, link, disk):
    sensor = Sensor(weir, link, disk.parent, LISTS, "-a", 1, out=disk)
    sensor.stores(1)
    fill(disk)
    link.traffic("new-flows:packets=3000")
    sensor.process.wait_for("periods are not stored")
    link.send([FRAME] * 7)
    sensor.counted(3007)
    (disk / "ballast").unlink()
    sensor.process.wait_for("history.db again").stop()
    assert packets_in(sensor.stored()) == 3007
    assert len(events_of(sensor.stored(), "history")) == 2


@pytest.mark.parametrize("earlier", ["history", "folder", "nothing"])
def test_a_start_on_a_read_only_disk(weir, link, disk, earlier):
    def start():
        return Sensor(weir, link, disk.parent, LISTS, "-a", 1, out=disk / "out")

    if earlier == "history":
        start().process.stop()
    elif earlier == "folder":
        (disk / "out").mkdir()
    run("mount", "-o", "remount,ro", disk)
    sensor = start()
    sensor.process.wait_for("Read-only file system; counting goes on, but periods are not stored")
    link.send([FRAME] * 7)
    sensor.counted(7)
    run("nsenter", "-m", "-t", sensor.process.pid, "mount", "-o", "remount,rw", disk)
    run("mount", "-o", "remount,rw", disk)
    sensor.process.wait_for("history.db again").stop()
    assert packets_in(sensor.stored()) == 7 and (sensor.out / "mon.lite").exists()


@pytest.mark.parametrize("removed", ["history.db", "history.db*", "history.db-wal", "folder"])
def test_a_history_that_is_removed_begins_again(weir, link, open_path, removed):
    sensor = Sensor(weir, link, open_path, LISTS, "-a", 1)
    link.send([FRAME] * 3)
    wait_until(lambda: packets_in(sensor.stored()) == 3, "the first packets")
    if removed == "folder":
        with contextlib.suppress(OSError):  # The sensor may be quick to put a file back.
            shutil.rmtree(sensor.out)
    for path in sensor.out.glob(removed):
        path.unlink()
    sensor.process.wait_for("history.db was removed or replaced")
    link.send([FRAME] * 7)
    sensor.process.stop()
    assert packets_in(sensor.stored()) == (10 if removed == "history.db-wal" else 7)
    assert (sensor.out / "mon.lite").exists()


def test_a_history_that_is_moved_away_is_whole(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, LISTS, "-a", 1)
    sensor.stores(1)
    link.send([FRAME] * 3)
    wait_until(lambda: packets_in(sensor.stored()) == 3, "the packets")
    (sensor.out / "history.db").rename(open_path / "history.db")
    sensor.process.wait_for("history.db was removed or replaced").stop()
    assert packets_in(weir.reports("-o", open_path)) == 3
