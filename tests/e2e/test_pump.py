"""Packets back to back, far faster than a veth carries them, are counted exactly."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from harness import (
    SOURCE,
    Link,
    Weir,
    flows_of,
    parse_reports,
    read_pcap,
    run,
    scaled,
    wait_until,
)
from harness.environment import HAS_TCX
from harness.oracles import check_sets, rules_in, tshark_counts
from harness.program import start_of, total_of
from harness.pump import Pump, pump_file, pumping
from harness.sensor import Sensor, captures_in

# So few flows that a short trace, which libpcap can check, overflows the tables.
CONFIG = """
bpf "kinds" "web" "tcp port 80 or tcp port 443"
bpf-next "syn" "tcp[tcpflags] & tcp-syn != 0"
bpf-next "nets" "net 198.18.3.0/24 or net 10.64.0.0/10"
topn_ip 20
topn_syn 20
topn_scans 20
max_flows {}
"""
XDP = "--hook", "xdp", "--mirror"
PUMPED_HOOKS = ["xdp", *["tc"] * HAS_TCX]

pytestmark = pytest.mark.kernel


@contextlib.contextmanager
def playing(pump: Pump, packets: int) -> Iterator[None]:
    """That many packets, again and again, for as long as the block runs."""
    done = threading.Event()

    def play() -> None:
        while not done.is_set():
            pump.play(packets)

    with ThreadPoolExecutor() as pool:
        player = pool.submit(play)
        try:
            yield
        finally:
            done.set()
            player.result()


def wait_for_a_swap(sensor: Sensor) -> None:
    before = total_of(sensor.last())
    wait_until(lambda: total_of(sensor.last()) > before, "another sample", interval=0.2)


def assert_flows_add_up(report: dict[str, Any]) -> None:
    flows = report["flows"]
    for unit in "packets", "bytes":
        parts = *flows["top"], flows["rest"], flows["unattributed"]
        assert sum(part[unit] for part in parts) == report["ip"][unit] == report["total"][unit]


@pytest.mark.vm
@pytest.mark.parametrize("pattern", ["campus", "spoof"])
def test_full_rate_through_swaps_and_new_programs(
    weir: Weir, link: Link, open_path: Path, pattern: str
) -> None:
    lap, max_flows = scaled(40_000, in_vm=2000), scaled(2000, in_vm=200)
    traffic = pattern, "--trace", lap
    sensor = Sensor(weir, link, open_path, CONFIG.format(max_flows), *XDP)
    programs = set()
    with pumping(link, "--follow", *traffic) as pump, playing(pump, lap * scaled(250, in_vm=50)):
        for more in 1, 2, 3:
            wait_for_a_swap(sensor)
            sensor.reload(CONFIG.format(max_flows + more * max_flows // 2))
            programs.add(link.receiver.interface(link.rx)["xdp"]["prog"]["id"])
        wait_for_a_swap(sensor)

    report = sensor.counted(pump.played)
    assert len(programs) == 3
    assert total_of(report) == (pump.played, 60 * pump.played)
    one_lap = pump_file(open_path / "lap.pcap", *traffic)
    check_sets(report, rules_in(sensor.config), one_lap, times=pump.played // lap)
    assert_flows_add_up(report)


@pytest.mark.vm
def test_a_lone_packet_shows_in_its_own_second(weir: Weir, link: Link, tmp_path: Path) -> None:
    """Nothing may wait in a queue for the packets that follow, even just after a burst."""
    burst = scaled(200_000)
    with weir.dumping(link, *XDP, "-a", 1) as dump:
        with pumping(link, "campus", "--trace", burst) as pump:
            pump.play(burst)

        def totals() -> int:
            whole_lines = dump.stdout.rpartition("\n")[0]
            return sum(total_of(report)[0] for report in parse_reports(whole_lines))

        wait_until(lambda: totals() == burst, "the burst")
        with pumping(link, "worm", "--trace", 1) as pump:
            pump.play(1)
            played_by = time.time()
        wait_until(lambda: totals() > burst, "the lone packet")

    report = [report for report in dump.reports if total_of(report)[0]][-1]
    (record,) = read_pcap(pump_file(tmp_path / "one.pcap", "worm", "--trace", 1))
    target = ".".join(map(str, record.frame[30:34]))
    assert start_of(report) <= played_by
    assert total_of(report) == (1, 60)
    assert flows_of(report) == {(17, "198.18.3.9", 1025, target, 1434): (1, 60)}


@pytest.mark.parametrize("frames", ["plain", "vlan", "ipv6", "imix"])
def test_each_kind_of_frame_counts_as_in_tshark(
    weir: Weir, link: Link, tmp_path: Path, frames: str
) -> None:
    traffic = "300", "--frames", frames, "--trace", 2000
    with weir.dumping(link, *XDP, "--top", 1000) as dump, pumping(link, *traffic) as pump:
        pump.play(2000)

    capture = pump_file(tmp_path / "lap.pcap", *traffic)
    assert (total_of(dump.report), flows_of(dump.report)) == tshark_counts(capture)
    link_header = 18 if frames == "vlan" else 14
    wrong = f"ip.len != {{frame.len - {link_header}}} or ipv6.plen != {{frame.len - 54}}"
    assert run("tshark", "-nr", capture, "-Y", wrong).stdout == ""


@pytest.mark.parametrize("hook", PUMPED_HOOKS)
@pytest.mark.parametrize("frames", [pytest.param("plain", marks=pytest.mark.vm), "vlan", "ipv6"])
def test_the_shipped_sensor_counts_and_records_as_libpcap_does(
    weir: Weir, link: Link, open_path: Path, hook: str, frames: str
) -> None:
    """The built-in configuration has a build of the programs of its own."""
    config = re.sub(r"(?m)^trigger.*", "", (SOURCE / "examples/weir.conf").read_text())
    config += 'trigger "any" "total > 1 pps" packets=2000\n'
    traffic = "300", "--frames", frames, "--trace", 2000
    sensor = Sensor(weir, link, open_path, config, "--hook", hook, "--mirror")
    with pumping(link, *traffic, *["--tc"] * (hook == "tc")) as pump:
        pump.play(2000)

    report = sensor.counted(2000)
    lap = pump_file(open_path / "lap.pcap", *traffic)
    rules = rules_in(sensor.config)
    if frames == "vlan":  # libpcap must be told to look under the tag.
        rules = {
            name: {label: f"vlan and ({text})" for label, text in lines.items()}
            for name, lines in rules.items()
        }
    check_sets(report, rules, lap)
    assert total_of(report) == tshark_counts(lap)[0]
    assert_flows_add_up(report)
    sensor.process.stop()
    (capture,) = captures_in(sensor.out / "captures")
    assert [each.frame for each in read_pcap(capture.path)] == [
        each.frame for each in read_pcap(lap)
    ]


@pytest.mark.parametrize("hook", PUMPED_HOOKS)
def test_plain_frames_in_vxlan_count_as_they_do_outside_it(
    weir: Weir, link: Link, tmp_path: Path, hook: str
) -> None:
    (config := tmp_path / "weir.conf").write_text(CONFIG.format(1000) + "decap vxlan\n")
    traffic = "300", "--trace", 2000
    with (
        weir.dumping(link, "--hook", hook, "--mirror", "-f", config, "--top", 1000) as dump,
        pumping(link, *traffic, "--frames", "vxlan", *["--tc"] * (hook == "tc")) as pump,
    ):
        pump.play(2000)

    inner = pump_file(tmp_path / "inner.pcap", *traffic)
    assert (total_of(dump.report), flows_of(dump.report)) == tshark_counts(inner)
    check_sets(dump.report, rules_in(config), inner)
