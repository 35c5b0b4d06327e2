"""Triggers tried on capture files, where time is the packets' and every result is exact."""

import json
import math
from datetime import datetime

import pytest

from harness import read_pcap, traffic_file, write_pcap
from harness.packets import arp_frame, icmp_frame, tcp_frame, udp_frame
from harness.pcap import START, Dropped, write_pcapng
from harness.sensor import captures_in, monlite_field, tcpdump_count

SETS = 'bpf "ports" "dns" "udp port 53"\nbpf-next "ssh" "tcp port 22"\n'
DNS = udp_frame("198.18.0.1", 4000, "198.19.0.1", 53, size=100)
SSH = tcp_frame("198.18.0.2", 4000, "198.19.0.1", 22, size=300)
SCANNER, VICTIM = "198.18.6.6", "198.19.0.9"


def rates(frame, *per_second):
    """That many copies of `frame` in each second."""
    return [(second + i / n, frame) for second, n in enumerate(per_second) for i in range(n)]


def spread(frames, start, seconds):
    return [(start + i * seconds / len(frames), frame) for i, frame in enumerate(frames)]


def fired_at(captures):
    """Seconds into the file, rounded up, since its last second ends with its last packet."""
    times = [datetime.fromisoformat(capture.about["time"]) for capture in captures]
    return [math.ceil(time.timestamp() - START) for time in times]


@pytest.fixture
def replay(weir, open_path, config_file):
    """Call it with a configuration and timed frames, or a file, for the captures that result."""

    def play(config, packets, engine="user"):
        if isinstance(packets, list):
            packets = write_pcap(open_path / "in.pcap", sorted(packets, key=lambda p: p[0]))
        words = "-r", packets, "-f", config_file(SETS + config), "-o", play.out, "-a", "1h"
        caps = [] if engine == "user" else None
        play.log = weir.run("run", *words, "--engine", engine, caps=caps).stderr
        return captures_in(play.out / "captures")

    play.out = open_path / "out"
    return play


def test_a_capture_holds_its_line_from_before_until_after(replay):
    dns = rates(DNS, *[2] * 10, 500, *[2] * 10)
    config = 'trigger "spike" "ports.dns > 100 pps" before=3s after=2s snaplen=64\n'
    (capture,) = replay(config, dns + rates(SSH, *[50] * 21))

    assert capture.path.name == "spike-20270115T080011Z.pcap"
    records = read_pcap(capture.path)
    assert [r.time - START for r in records] == pytest.approx(
        [time for time, _ in dns if 7 <= time <= 13], abs=1e-5
    )
    assert {(r.frame, r.length) for r in records} == {(DNS[:64], 100)}
    expected = {"rule": "ports.dns > 100 pps", "value": 500, "culprits": ["198.18.0.1"]}
    expected |= {"reach": 4, "missed": 0, "packets": len(records), "ended": "after"}
    assert {key: capture.about[key] for key in expected} == expected
    assert {path.stat().st_mode & 0o777 for path in capture.path.parent.iterdir()} == {0o640}
    assert "elog: spike trigger on" in (replay.out / "mon.lite").read_text()


@pytest.mark.parametrize(
    ("options", "per_second", "firings"),
    [
        ("cooldown=0", [100, 100], []),
        ("cooldown=0", [101, 200, 300, 200], [1]),
        ("cooldown=0", [101, 90, 101, 81, 101], [1]),
        ("cooldown=0", [101, 80, 101, 0, 101], [1, 3, 5]),
        ("cooldown=4s", [101, 1, 101, 1, 101], [1, 5]),
        ("cooldown=4s", [101, 1, 101, 101, 101, 101], [1, 5]),
        ("", [101, *[0] * 20, 101, *[0] * 50, 101], [1, 73]),
        ("for=3s", [101, 101, 1, 101, 101, 0, 101, 101, 101, 101], [9]),
    ],
)
def test_one_firing_for_each_excursion(replay, options, per_second, firings):
    captures = replay(f'trigger "t" "total > 100 pps" {options}\n', rates(DNS, *per_second))
    assert fired_at(captures) == firings


def test_bits_and_filters_and_several_triggers(replay):
    config = """
        trigger "a" "ports.ssh > 239 kbit/s"
        trigger "b" "ports.ssh > 240 kbit/s"
        trigger "c" "total > 0.2 Mbit/s"
        trigger "d" "ports.ssh >= 100 pps" filter="udp"
    """
    captures = replay(config, rates(SSH, 100) + rates(DNS, 7))
    assert {c.about["trigger"]: (c.about["value"], c.count()) for c in captures} == {
        "a": (240_000, 100),
        "c": (245_600, 107),
        "d": (100, 7),
    }


def test_the_lead_in_cannot_crowd_out_the_burst(replay):
    config = 'trigger "t" "total > 500 pps" packets=100\n'
    (capture,) = replay(config, rates(DNS, 90, 90, 90) + rates(SSH, 0, 0, 0, 1000))
    assert (capture.count("udp"), capture.count("tcp")) == (50, 50)
    assert capture.about["ended"] == "packets"


def test_the_reach_says_when_the_ring_was_too_short(replay, open_path):
    streams = "flows:pps=4000,packets=40000", "worm:start=8s,pps=400,packets=400"
    steady = traffic_file(open_path / "in.pcap", *streams)
    config = 'recorder_packets 1024\ntrigger "t" "total > 4200 pps"\n'
    (capture,) = replay(config, steady)
    assert capture.about["reach"] == pytest.approx(1024 / 4400, abs=0.01)
    expected = within_reach(capture, steady)
    assert read_pcap(capture.path)[:900] == expected[:900]
    assert capture.count() + capture.about["missed"] == len(expected)


def within_reach(capture, source):
    """The records of the file `source` from the start of the capture's reach on."""
    start = datetime.fromisoformat(capture.about["time"]).timestamp() - capture.about["reach"]
    return [record for record in read_pcap(source) if record.time > start - 5e-7]


QUIET = "flows:pps=100,packets=1500,port=53"
WORM = "198.19.255.3"


def worm(start, packets=100_000, source=WORM):
    """A million packets a second."""
    return f"worm:start={start},pps=1000000,packets={packets},src={source}"


@pytest.mark.parametrize(
    ("rule", "floods", "wanted"),
    [
        ('"total > 50000 pps"', [worm("8s")], ""),
        ('"total > 50000 pps"', [worm("7.96s", 140_000)], ""),
        ('"total > 30000 pps" for=3s', [worm(f"{s}s", 40_000) for s in (7, 8, 9)], ""),
        ('"total > 50000 pps" filter="tcp"', [worm("8s")], "tcp"),
        ('"smb.all > 50000 pps"', [worm("8s"), "flows:start=8.05s,pps=500000"], "port 445"),
    ],
    ids=["plain", "late in a second", "for", "filter", "line"],
)
def test_a_flood_is_captured_with_its_lead_up_and_onset(
    replay, open_path, engine, rule, floods, wanted
):
    source = traffic_file(open_path / "in.pcap", QUIET, *floods)
    config = f"""
        bpf "smb" "all" "tcp port 445"
        trigger "t" {rule}
        trigger "wants-all" "total > 100 Gbit/s"
    """
    (capture,) = replay(config, source, engine)
    expected = [r for r in within_reach(capture, source) if not wanted or r.frame[23] == 6]
    onset = next(i for i, record in enumerate(expected) if record.frame[23] == 6)

    assert capture.about["reach"] == (8 if "for=" in rule else 6)
    assert read_pcap(capture.path)[: onset + 4000] == expected[: onset + 4000]
    assert capture.count() == capture.about["packets"] == len(expected) - capture.about["missed"]
    assert capture.about["culprits"] == [WORM]


def test_the_next_flood_has_its_onset_too(replay, open_path, engine):
    source = traffic_file(open_path / "in.pcap", worm("0s"), worm("61s", source=SCANNER))
    captures = replay('trigger "t" "total > 50000 pps"\n', source, engine)
    assert [read_pcap(c.path)[0].time - START for c in captures] == pytest.approx([0, 61], abs=1e-6)
    assert [c.count() + c.about["missed"] for c in captures] == [100_000] * 2
    assert [c.about["culprits"] for c in captures] == [[WORM], [SCANNER]]


def test_a_culprit_is_named_although_the_ring_lost_all_its_packets(replay, open_path, engine):
    spoofed = [f"syn-flood:start={at},pps=1000000,packets=40000" for at in ("0s", "0.11s")]
    streams = *spoofed, worm("0.04s", 60_000), worm("0.1s", 10_000, SCANNER)
    source = traffic_file(open_path / "in.pcap", *streams)
    config = 'trigger "t" "total > 100000 pps" exec="printenv WEIR_CULPRITS"\n'
    (capture,) = replay(config, source, engine)
    assert capture.count(f"src {WORM} and port 445") == 0
    assert capture.about["culprits"] == [WORM]
    assert WORM in replay.log.splitlines()


def test_missed_ends_where_a_capture_is_full(replay, open_path):
    source = traffic_file(open_path / "in.pcap", QUIET, worm("8s"))
    (capture,) = replay('trigger "t" "total > 50000 pps" packets=400\n', source)
    assert (capture.count(), capture.about["missed"]) == (400, 0)
    assert read_pcap(capture.path) == within_reach(capture, source)[:400]


def test_only_new_flows_count(replay):
    def flows(first, second):
        frames = [udp_frame("198.18.0.1", first + i, "198.19.0.1", 9) for i in range(80)]
        return spread(frames, second, 1)

    steady = [packet for s in range(4) for group in range(s + 1) for packet in flows(group * 80, s)]
    (capture,) = replay('trigger "t" "flows > 100/s"\n', steady + flows(1000, 4) + flows(2000, 4))
    assert (fired_at([capture]), capture.about["value"]) == ([5], 160)


def refused_connections(scanner, ports):
    return [
        frame
        for port in range(1, ports + 1)
        for frame in (
            tcp_frame(scanner, 30000 + port, VICTIM, port, "S"),
            tcp_frame(VICTIM, port, scanner, 30000 + port, "RA"),
        )
    ]


HOST_CASES = {
    "scan.ports > 150": refused_connections(SCANNER, 200),
    "syn > 150": refused_connections(SCANNER, 200),
    "worms > 0": refused_connections(SCANNER, 200),
    "scan.addresses > 150": [icmp_frame(SCANNER, f"198.19.1.{i}", 8) for i in range(200)],
    "scan.addresses >= 151": [arp_frame(SCANNER, f"198.19.1.{i}") for i in range(200)],
    "udp.weight > 10000": [
        frame
        for port in range(100)
        for frame in (udp_frame(SCANNER, 9, VICTIM, port + 1), icmp_frame(VICTIM, SCANNER, 3, 3))
    ],
}


@pytest.mark.parametrize("rule", HOST_CASES)
def test_a_slow_culprit_is_captured_from_its_first_packet_with_every_list_off(replay, rule):
    frames = HOST_CASES[rule]
    bystander = rates(tcp_frame("198.18.0.2", 4000, VICTIM, 22), *[3] * 40)
    (capture,) = replay(f'trigger "t" "{rule}" after=1m\n', spread(frames, 5, 20) + bystander)
    assert capture.about["culprits"] == [SCANNER]
    assert [record.frame for record in read_pcap(capture.path)] == frames
    assert "syn_list" not in (replay.out / "mon.lite").read_text()


def test_hosts_are_forgotten_after_30_s_and_trusted_ones_never_fire(replay):
    probes = [tcp_frame(SCANNER, 9, VICTIM, port, "S") for port in range(1, 201)]
    config = 'trigger "t" "scan.ports > 150"\n'
    assert replay(config, spread(probes, 0, 50)) == []
    assert replay(config + f"trusted {SCANNER}\n", spread(probes, 0, 1)) == []


def test_a_scanner_that_goes_on_does_not_hide_the_next(replay):
    first = spread([tcp_frame(SCANNER, 9, VICTIM, 1 + i, "S") for i in range(2000)], 0, 20)
    second = spread([tcp_frame("198.18.7.7", 9, VICTIM, 1 + i, "S") for i in range(200)], 12, 1)
    captures = replay('trigger "t" "scan.ports > 150" cooldown=5s\n', first + second)
    assert [c.about["culprits"] for c in captures] == [[SCANNER], [SCANNER, "198.18.7.7"]]


def test_a_scan_fires_inside_a_flood(replay, open_path):
    streams = "--anywhere", "-d", "3s", "syn-flood:packets=300000", "port-scan"
    flood = traffic_file(open_path / "in.pcap", *streams)
    (capture,) = replay('trigger "t" "scan.ports > 500"\n', flood)
    assert capture.about["culprits"] == ["198.19.255.1"]
    assert capture.count() == capture.count("host 198.19.255.1") > 300


def test_ourmons_triggers_write_where_they_say_and_fire_again(replay, open_path):
    dumps = open_path / "dumps"
    config = f"""
        topn_syn 10
        topn_syn_wormfile {open_path}
        trigger_worm 2 1000 {dumps}
        trigger_topn_ip 300 120 {dumps}
    """
    syns = [tcp_frame(f"198.18.9.{i % 2}", 9, f"198.19.1.{i}", 445, "S") for i in range(60)]
    flood = [udp_frame("198.18.0.1", 1 + i, "198.19.0.1", 9) for i in range(400)]
    packets = spread(syns, 0, 1) + spread(flood, 50, 1) + spread(syns, 100, 1)
    assert replay(config, packets + rates(SSH, *[1] * 103)) == []

    flows, *worms = captures_in(dumps)
    assert (flows.count(), flows.count("udp")) == (120, 120)
    assert [(c.count(), c.count("dst port 445")) for c in worms] == [(60, 60)] * 2
    lines = (replay.out / "mon.lite").read_text().splitlines()
    assert [line for line in lines if "trigger" in line] == [
        f"elog: tworm trigger on, current worm count is 2, packets are in {worms[0].path}",
        "elog: tworm trigger OFF, current worm count is 0",
        f"elog: topn_ip trigger is on, threshold is 400, packets are in {flows.path}, bpf udp.",
        "elog: topn_ip trigger is OFF, threshold is 0",
        f"elog: tworm trigger on, current worm count is 2, packets are in {worms[1].path}",
    ]
    assert "elog: ourmon restarted" in lines
    worm_rows = (open_path / "tcpworm.txt").read_text().splitlines()
    assert [row.split(":")[:2] for row in worm_rows] == [["198.18.9.0", "60"], ["198.18.9.1", "60"]]


@pytest.mark.parametrize(("dropped", "values"), [(9, []), (10, [10])])
def test_drops_fire_a_trigger(replay, open_path, dropped, values):
    write_pcapng(open_path / "in.pcapng", [(0, DNS, len(DNS)), Dropped(0, dropped)])
    replay(f"drop_trigger 10 1000 {open_path}/dumps\n", open_path / "in.pcapng")
    captures = captures_in(open_path / "dumps")
    assert [capture.about["value"] for capture in captures] == values
    assert all(c.path.name.startswith("drops-") and c.count() == 1 for c in captures)


def test_the_oldest_captures_go_first_and_other_files_stay(replay):
    folder = replay.out / "captures"
    config = 'capture_limit 256KiB\ntrigger "t" "total > 100 pps" cooldown=0 before=0 after=0\n'
    replay(config, rates(DNS, 200))
    (folder / "evidence.pcap").write_bytes(bytes(500_000))
    captures = replay(config, rates(DNS, 0, 0, *[500, 0] * 10))

    assert fired_at(captures) == [17, 19, 21]
    assert [capture.count() for capture in captures] == [500] * 3
    assert sum(path.stat().st_size for path in folder.glob("t-*")) <= 256 << 10
    assert (folder / "evidence.pcap").exists()
    assert "elog: capture_limit reached" in (replay.out / "mon.lite").read_text()


def test_a_capture_larger_than_the_limit_is_cut_and_says_so(replay):
    (capture,) = replay('capture_limit 256KiB\ntrigger "t" "total > 9 pps"\n', rates(DNS, 9000))
    assert 200 << 10 < capture.path.stat().st_size <= 256 << 10
    assert capture.about["ended"] == "capture_limit"
    assert capture.count() + capture.about["missed"] == 9000


def test_a_second_replay_overwrites_no_capture(replay):
    for _ in range(2):
        captures = replay('trigger "t" "total > 9 pps"\n', rates(DNS, 10))
    assert {c.path.name for c in captures} == {f"t-20270115T080001Z{n}.pcap" for n in ("", "-2")}


def test_a_folder_that_cannot_be_made_is_an_event(replay):
    replay("trigger_topn_ip 1 10 /dev/null/dumps\n", rates(DNS, 10))
    monlite = replay.out / "mon.lite"
    assert "elog: topn_ip trigger failed" in monlite.read_text()
    assert monlite_field(monlite, "pkts", 2) == "10"


def test_exec_gets_the_details_and_no_shell(replay, open_path):
    program = open_path / "note"
    program.write_text(
        "#!/usr/bin/python3\n"
        "import json, os, shutil, sys\n"
        f"json.dump([sys.argv[1:], dict(os.environ)], open('{open_path}/told', 'w'))\n"
        f"shutil.copy(os.environ['WEIR_CAPTURE'], '{open_path}/copy')\n"
        "sys.exit(3)\n"
    )
    program.chmod(0o755)
    config = f"""
        trigger "t" "total > 9 pps" exec="{program} $HOME ; *"
        trigger "u" "total > 9 pps" exec="{open_path}/absent"
    """
    capture, _ = replay(config, rates(DNS, 10))

    arguments, told = json.loads((open_path / "told").read_text())
    assert arguments == ["$HOME", ";", "*"]
    expected = {"TRIGGER": "t", "RULE": "total > 9 pps", "VALUE": "10", "REPLAY": "1"}
    expected |= {"CULPRITS": "198.18.0.1", "CAPTURE": str(capture.path)}
    assert {key: told[f"WEIR_{key}"] for key in expected} == expected
    assert tcpdump_count(open_path / "copy") == 10
    assert "note exited with status 3" in replay.log
    assert "absent: No such file or directory" in replay.log


def test_without_o_or_m_the_files_go_to_the_current_folder(weir, open_path):
    packets = write_pcap(open_path / "in.pcap", [DNS] * 3)
    log = weir.run("run", "-r", packets, cwd=open_path, caps=[]).stderr
    assert str(open_path / "mon.lite") in log
    assert monlite_field(open_path / "mon.lite", "pkts", 2) == "3"
