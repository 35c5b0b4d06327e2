"""Triggers on a live link."""

import os
import random
import signal
import time

import pytest

from harness import read_pcap, run, scaled, wait_until
from harness.packets import udp_frame
from harness.sensor import Sensor, captures_in, monlite_field, tcpdump_count

SETS = 'bpf "ports" "dns" "udp port 53"\n'


def numbered(first, count):
    """Frames whose source ports count up."""
    return [udp_frame("198.18.0.1", first + i, "198.19.0.1", 53) for i in range(count)]


def numbers_in(capture):
    return [int.from_bytes(record.frame[34:36], "big") for record in read_pcap(capture.path)]


def send_from_each_cpu_in_turn(link, frames, turn):
    cpus = sorted(os.sched_getaffinity(0))
    try:
        for index, start in enumerate(range(0, len(frames), turn)):
            os.sched_setaffinity(0, {cpus[index % len(cpus)]})
            link.send(frames[start : start + turn])
    finally:
        os.sched_setaffinity(0, cpus)


@pytest.mark.vm
def test_a_finished_burst_is_captured_with_the_trickle_before_it(weir, link, open_path):
    config = SETS + 'trigger "spike" "ports.dns > 200 pps" before=60s after=1s\n'
    sensor = Sensor(weir, link, open_path, config)
    link.send(numbered(1, 50))
    time.sleep(2)
    assert [event["kind"] for event in sensor.counted(50)["events"]] == ["start"]

    link.traffic("flows:packets=5000,port=53")
    sensor.counted(5050)
    sensor.captures(1)
    assert [e["kind"] for e in sensor.last()["events"]].count("trigger") == 1
    sensor.process.stop()
    (capture,) = sensor.captures(1)
    assert (capture.count(), capture.about["missed"]) == (5050, 0)
    assert numbers_in(capture)[:50] == list(range(1, 51))


@pytest.mark.vm
def test_a_flood_that_turns_the_ring_over_is_captured_from_before_its_onset(weir, link, open_path):
    config = 'recorder_packets 1024\ntrigger "flood" "total > 2000 pps" before=60s after=1h\n'
    sensor = Sensor(weir, link, open_path, config)
    link.send(numbered(1, 50))
    sensor.counted(50)
    packets = scaled(200_000, 20_000)
    link.traffic(f"port-scan:ports={packets // 4}", f"worm:packets={packets},start=10s")
    sent = 50 + packets // 4 + packets
    sensor.counted(sent)
    sensor.process.wait_for("flood trigger on").stop()

    (capture,) = sensor.captures(1)
    records = read_pcap(capture.path)
    assert numbers_in(capture)[:50] == list(range(1, 51))
    ports = [int.from_bytes(record.frame[36:38], "big") for record in records[50:150]]
    assert ports == list(range(1, 101))
    assert capture.count() + capture.about["missed"] == sent
    assert [record.time for record in records] == sorted(record.time for record in records)


@pytest.mark.vm
def test_no_gap_or_duplicate_across_cpus_the_firing_and_reloads(weir, link, open_path):
    config = SETS + 'trigger "spike" "ports.dns > 50 pps" before=60s after=1h\n'
    sensor = Sensor(weir, link, open_path, config)
    sent = 0

    def send_more():
        nonlocal sent
        send_from_each_cpu_in_turn(link, numbered(sent + 1, 100), 25)
        link.send(udp_frame("198.18.0.1", 9, "198.19.0.1", 9))
        sent += 100
        return "spike trigger on" in sensor.process.stderr

    wait_until(send_more, "the firing")
    sensor.reload('trigger "other" "total > 1 Gbit/s" filter="arp or port 9"\n' + config)
    send_more()
    sensor.reload(config + 'trigger "wider" "total > 1 Gbit/s" snaplen=512\n')
    send_more()
    sensor.process.stop()

    (capture,) = sensor.captures(1)
    assert numbers_in(capture) == list(range(1, sent + 1))
    times = [record.time for record in read_pcap(capture.path)]
    assert times == sorted(times)
    assert time.time() - 600 < times[0] < time.time()


@pytest.mark.parametrize("kind", ["-sS", "-sT"])
@pytest.mark.vm
def test_an_nmap_scan_is_captured_from_its_first_probe_and_alone(weir, link, open_path, kind):
    link.connect()
    sensor = Sensor(weir, link, open_path, 'trigger "scan" "scan.ports > 100" after=1h\n')
    bystander = [udp_frame("198.18.0.7", 9, link.receiver_ip, 9)] * 20
    link.send(bystander)
    link.sender.run("nmap", kind, "-n", "-Pn", "-p", "1-300", link.receiver_ip)
    link.send(bystander)
    sensor.process.wait_for("scan trigger on").stop()

    (capture,) = sensor.captures(1)
    assert capture.about["culprits"] == [link.sender_ip]
    assert capture.count(f"not host {link.sender_ip}") == 0
    probes = [r.frame for r in read_pcap(capture.path) if r.frame[47] == 0x02]
    assert {int.from_bytes(frame[36:38], "big") for frame in probes} == set(range(1, 301))
    assert capture.count(f"src {link.receiver_ip}") == len(probes)


def test_kill_9_leaves_whole_files(weir, link, open_path):
    config = SETS + 'topn_ip 100\ntrigger "t" "total > 100 pps" after=1h\n'
    sensor = Sensor(weir, link, open_path, config, "-a", "1")
    folder = sensor.out / "captures"
    link.start_traffic("--pace", "-d", "100s", f"flows:packets={scaled(3_000_000)},flows=100")
    moments = random.Random(1)
    for _ in range(3):
        sensor.process.wait_for("t trigger on")
        wait_until((sensor.out / "mon.lite").exists)
        time.sleep(moments.uniform(0.2, 1.2))
        sensor.process.stop(signal.SIGKILL, status=-signal.SIGKILL)
        assert (sensor.out / "mon.lite").read_text().splitlines()[-1].startswith("time:")
        counts = [tcpdump_count(path) for path in folder.glob("*.pcap")]
        sensor.start()
    assert sum(counts) > 0

    sensor.process.stop()
    assert not list(folder.glob(".*"))
    captures = captures_in(folder)
    assert len(captures) == len(list(folder.glob("*.pcap")))
    assert "interrupted" in {capture.about["ended"] for capture in captures}


@pytest.fixture
def small_disk(link, open_path):
    disk = open_path / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "weir-test", disk)
    yield disk
    run("umount", "--lazy", disk)


@pytest.mark.parametrize(
    ("limit", "event"), [(512, "capture_limit reached"), (8192, "the disk is too full")]
)
def test_firing_again_and_again_onto_a_small_disk(weir, link, open_path, small_disk, limit, event):
    config = f"capture_limit {limit}KiB\n" + "".join(
        f'trigger "{name}" "total > 200 pps" cooldown=0 before=0 after=0\n' for name in "abc"
    )
    sensor = Sensor(weir, link, open_path, config, "-a", "365d", out=small_disk)
    for firing in range(1, 4):
        link.traffic("flows:packets=2000")
        sensor.process.wait_for("c trigger off", firing)
        files = list((small_disk / "captures").iterdir())
        assert sum(path.stat().st_size for path in files if path.exists()) <= limit << 10

    report = sensor.counted(6000)
    assert any(event in e["text"] for e in report["events"] if e["kind"] == "disk")
    sensor.process.stop()
    assert monlite_field(small_disk / "mon.lite", "pkts", 2) == "6000"
    captures = captures_in(small_disk / "captures")
    assert len(captures) == len(list(small_disk.glob("captures/*.pcap"))) >= 2
    assert all(capture.count() == capture.about["packets"] for capture in captures)


def test_a_disk_that_is_full_or_read_only_is_an_event(weir, link, open_path, small_disk):
    run("dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=4k", "count=1000", status=1)
    config = 'trigger "t" "total > 200 pps" cooldown=0 after=0\n'
    sensor = Sensor(weir, link, open_path, config, "-a", "1", out=small_disk)
    link.traffic("flows:packets=1000")
    sensor.process.wait_for("t trigger failed").wait_for("mon.lite: No space left")
    (small_disk / "filler").unlink()
    sensor.process.wait_for("mon.lite can be written again").stop()

    run("mount", "-o", "remount,ro", small_disk)
    sensor.start()
    link.traffic("flows:packets=1000")
    sensor.process.wait_for("t trigger failed").wait_for("mon.lite: Read-only file system")
    assert sensor.counted(1000)["total"]["packets"] == 1000
