"""Triggers on verdicts, hosts, silence and the rest of a set, and the programs that they run."""

import json

import pytest

from harness.sensor import tcpdump_count
from verdicts import wire

from .traffic import FLOOD_RATE, HOME, TARGET, flood, number, port_scan, second_of, stream

SCANNER, OTHER_TARGET = "198.18.9.9", "192.0.2.200"


def times_of(events):
    return [(event["kind"], round(second_of(event["time"]))) for event in events]


@pytest.mark.parametrize(
    ("rule", "victims"),
    [
        ('"floods > 0"', [TARGET, OTHER_TARGET]),
        ('"floods > 0" for=3s', [TARGET]),
        ('"floods > 2"', []),
        ('"scans > 0"', ["192.0.2.80"]),
        ('"suspects > 0"', [TARGET, OTHER_TARGET, "192.0.2.80"]),
    ],
)
def test_a_verdict_fires_once_for_each_incident(replay, rule, victims):
    packets = flood(10, 2) + flood(13, 1, OTHER_TARGET) + flood(25, 1) + port_scan(30, SCANNER)
    replay(HOME + f'trigger "t" {rule}\n', packets + stream(0, 120, 2))
    assert [host for capture in replay.captures for host in capture.about["victims"]] == victims
    assert len(replay.events("rearm")) == len(victims)
    files = [incident["file"] for incident in replay.incidents() if "file" in incident]
    assert files == [str(capture.path) for capture in replay.captures]


def test_the_programs_learn_the_victim_the_filter_and_the_incident(replay):
    replay(f'trigger "t" "floods > 0" {replay.hooks}\n', flood(10, 3) + stream(0, 60, 2))
    (begun,), (ended,), (capture,) = replay.told("trigger"), replay.told("rearm"), replay.captures
    for call in begun, ended:
        assert (call["VICTIMS"], call["CULPRITS"], call["CAPTURE"]) == (
            TARGET,
            "",
            str(capture.path),
        )
        assert tcpdump_count(replay.file, call["FILTER"]) == 3 * FLOOD_RATE
    assert "end" not in json.loads(begun["INCIDENT"])
    assert [json.loads(ended["INCIDENT"])] == replay.incidents()
    assert capture.count("udp src port 123") == 3 * FLOOD_RATE
    assert capture.count("udp port 5000") >= 2 * 15


def test_a_scans_capture_holds_the_scanner_alone(replay):
    replay(HOME + 'trigger "t" "scans > 0"\n', port_scan(10, SCANNER) + stream(0, 30, 20))
    (capture,) = replay.captures
    assert capture.about["culprits"] == [SCANNER]
    assert capture.count() == capture.count(f"src host {SCANNER}") == 150


def test_a_rate_that_a_flood_trips_names_its_victim_and_joins_its_incident(replay):
    replay(
        HOME + f'trigger "t" "total > 1k pps" for=2s {replay.hooks}\n',
        flood(10, 3) + stream(0, 60, 2),
    )
    (capture,), (incident,), (call,) = replay.captures, replay.incidents(), replay.told("trigger")
    assert (capture.about["victims"], capture.about["culprits"]) == ([TARGET], [])
    assert (incident["file"], incident["triggers"]) == (str(capture.path), ["t"])
    assert tcpdump_count(replay.file, call["FILTER"]) == 3 * FLOOD_RATE


def test_the_busiest_home_host(replay):
    """Three hosts that pass the threshold only together, two that do alone, and a download."""
    packets = stream(0, 60, 2) + stream(40, 5, 300, "198.19.0.7", "192.0.2.7", size=1000)
    for host in "192.0.2.1", "192.0.2.2", "192.0.2.3":
        packets += stream(5, 5, 100, host, size=1000)
    packets += stream(20, 10, 200, "192.0.2.20", size=1000) + stream(
        25, 5, 150, "192.0.2.21", size=1000
    )
    config = f'trigger "hog" "host.out > 1 Mbit/s" capture=no cooldown=1s {replay.hooks}\n'
    replay(HOME + config + 'trigger "sink" "host.in > 250 pps"\n', packets)

    both = "192.0.2.20 192.0.2.21"
    told = [(c["CULPRITS"], c["VALUE"], c["CAPTURE"]) for c in replay.told("trigger")]
    assert told == [("192.0.2.20", "1600000", ""), (both, "1600000", "")]
    undone = [(c["CULPRITS"], second_of(c["TIME"])) for c in replay.told("rearm")]
    assert undone == [("192.0.2.20", 31), (both, 31)]
    (capture,) = replay.captures
    assert (capture.about["victims"], capture.about["culprits"]) == (["192.0.2.7"], ["198.19.0.7"])
    assert capture.count() == 1500


@pytest.mark.parametrize("trickle", [0, 3])
def test_silence(replay, trickle):
    packets = (
        stream(0.5, 19.5, 50)
        + stream(50, 10, 50)
        + stream(200, 10.3, 50)
        + stream(1, 205, trickle, port=9)
    )
    replay('trigger "silent" "total < 10 pps" for=60s\n', packets)
    assert times_of(replay.events("trigger", "rearm")) == [("trigger", 120), ("rearm", 201)]
    assert replay.captures[0].count("port 5000") == 5 * 50


def test_the_ends_of_a_file_are_no_silence(replay):
    replay('trigger "silent" "total < 40 pps"\n', stream(0.9, 5.2, 50))
    assert replay.events("trigger") == []


@pytest.mark.parametrize(
    ("metric", "expression"),
    [
        ("ports.other", "not port 53"),
        ("ipproto.udp", "udp"),
        ("ipproto.other", "proto 47"),
        ("size.big", "greater 1001"),
    ],
)
def test_the_rest_of_a_set_and_the_fixed_lines(replay, metric, expression):
    gre = [
        wire.ip(5 + i / 300, number(SCANNER), number(TARGET), wire.GRE, size=50) for i in range(300)
    ]
    packets = (
        stream(5, 1, 200, port=53) + stream(5, 1, 150, size=1200) + gre + stream(0, 10, 1, port=53)
    )
    sets = 'bpf "ports" "dns" "port 53"\nfixed_ipproto\nfixed_size\n'
    (capture,) = replay(sets + f'trigger "t" "{metric} > 100 pps"\n', packets).captures
    assert capture.count() == capture.count(expression) == tcpdump_count(replay.file, expression)


def test_a_line_of_the_operators_hides_a_metric_of_its_name(replay):
    sets = 'bpf "host" "in" "port 53"\nbpf-next "other" "port 9"\n'
    rules = 'trigger "a" "host.in > 100 pps"\ntrigger "b" "host.other > 100 pps"\n'
    replay(sets + rules, stream(0, 2, 200, port=53) + stream(0, 2, 300, port=9) + stream(0, 2, 400))
    assert [capture.about["value"] for capture in replay.captures] == [200, 300]


def test_exec_end_runs_when_the_sensor_stops_in_mid_excursion(replay):
    replay(f'trigger "t" "total > 100 pps" {replay.hooks}\n', stream(0, 3, 200))
    assert [call["CULPRITS"] for call in replay.told("rearm")] == ["192.0.2.5"]
