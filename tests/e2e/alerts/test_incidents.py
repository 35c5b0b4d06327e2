"""Incidents in the history and across restarts. tests/unit/incidents has their rules."""

import csv
import re
import shutil

import pytest

from harness import piped_traffic
from harness.pcap import START
from harness.sensor import tcpdump_count
from verdicts import wire
from verdicts.checks import unfiltered

from .traffic import (
    FLOOD_RATE,
    FLOOD_SIZE,
    HOME,
    TARGET,
    flood,
    number,
    port_scan,
    second_of,
    stream,
)


def span_of(incident):
    return second_of(incident["start"]), second_of(incident["end"])


def test_the_history_has_the_incidents_that_a_dump_finds(weir, replay):
    replay(HOME, stream(0, 200, 2) + flood(25, 3) + flood(45, 2) + flood(120, 2))
    first, second = incidents = replay.incidents()
    assert [span_of(incident) for incident in incidents] == [(25, 47), (120, 122)]
    assert (first["id"], first["kind"], first["host"], second["id"]) == (
        1,
        "flood-target",
        TARGET,
        2,
    )
    assert (first["packets"], first["bytes"]) == pytest.approx(
        (5 * FLOOD_RATE, 5 * FLOOD_RATE * FLOOD_SIZE), rel=0.001
    )
    assert first["peak"] == pytest.approx(
        {"pps": FLOOD_RATE, "bps": FLOOD_RATE * FLOOD_SIZE * 8}, rel=0.001
    )
    assert [vector["name"] for vector in first["vectors"]] == ["ntp-reflection"]
    assert tcpdump_count(replay.file, first["filter"]["pcap"]) == 7 * FLOOD_RATE
    assert [event["kind"] for event in replay.events("suspect", "cleared")] == [
        "suspect",
        "cleared",
    ] * 2
    assert f"incident 1, flood at {TARGET}: ntp-reflection" in replay.log

    words = "-r", replay.file, "-f", replay.folder / "weir.conf", "--list", "incidents"
    assert list(map(span_of, weir.report(*words)["incidents"])) == list(map(span_of, incidents))
    periods = [
        [(i["id"], "end" in i) for i in r["incidents"]] for r in weir.reports("-o", replay.out)
    ]
    assert periods == [[(1, False)], [(1, False)], [(1, True)], [], [(2, False)], [(2, True)], []]


def test_two_floods_of_a_million_flows_do_not_pass_for_a_conversation(weir):
    with piped_traffic("--anywhere", "--snaplen", 64, "syn-flood", "reflection") as pipe:
        syn, ntp = weir.report("-r", "-", "--list", "incidents", stdin=pipe)["incidents"]
    assert (syn["packets"], ntp["packets"]) == pytest.approx((1_000_000, 100_000), rel=0.02)
    assert syn["filter"]["pcap"].endswith("== tcp-syn and ip[2:2] == 40")
    assert ntp["filter"]["pcap"] == "dst host 198.19.255.5 and udp src port 123"


def test_a_span_or_a_host_chooses_incidents(weir, replay):
    replay(HOME, stream(0, 300, 1) + flood(25, 2) + port_scan(130, "198.18.9.9"))
    assert [i["id"] for i in replay.incidents("--since", f"@{START + 26}")] == [1, 2]
    assert [i["id"] for i in replay.incidents("--since", f"@{START + 100}")] == [2]
    assert [i["id"] for i in replay.incidents("--until", f"@{START + 100}")] == [1]
    assert [i["id"] for i in replay.incidents("--host", "198.18.9.9")] == [2]
    words = "dump", "-o", replay.out, "--list"
    rows = csv.DictReader(weir.run(*words, "incidents", "--format", "csv").stdout.splitlines())
    assert [(row["host"], row["packets"]) for row in rows] == [
        (i["host"], str(i["packets"])) for i in replay.incidents()
    ]

    heading, *lines = weir.run(*words, "events").stdout.splitlines()
    assert heading.split() == ["TIME", "KIND", "TEXT"]
    assert [line.split()[1] for line in lines] == ["start", *["suspect", "cleared"] * 2]


def test_an_incident_goes_on_in_the_next_run(replay):
    config = HOME + f'trigger "attack" "floods > 0" {replay.hooks}\n'
    replay(config, flood(0, 3))
    assert "end" not in replay.incidents()[0]
    replay(config, flood(30, 2) + stream(30, 60, 1))
    (incident,) = replay.incidents()
    assert span_of(incident) == (0, 32)
    assert incident["packets"] == pytest.approx(5 * FLOOD_RATE, rel=0.001)
    kinds = [event["kind"] for event in replay.events("suspect", "trigger", "cleared", "rearm")]
    assert kinds == ["suspect", "trigger", "cleared", "rearm"]
    assert [call["VICTIMS"] for call in replay.told("trigger") + replay.told("rearm")] == [
        TARGET
    ] * 2


def test_an_incident_that_a_long_stop_cut_short_ends_where_it_was_last_seen(replay):
    replay(HOME, flood(0, 2))
    replay(HOME, flood(3600, 2) + stream(3600, 60, 1))
    assert [tuple(map(round, span_of(i))) for i in replay.incidents()] == [(0, 2), (3600, 3602)]


def test_a_rule_that_proves_harmful_is_narrowed_and_stays_so_after_a_restart(replay):
    """At second 9.5 the target asks a time server, whose answer looks just like the flood."""
    ends = number(TARGET), 40123, number("198.19.0.123"), 123
    packets = [wire.udp(9.5, *ends, 440), wire.udp(9.53, *ends[2:], *ends[:2], 440)]
    for i in range(12 * 1500):  # From too many networks for a rule to list them.
        reflector = number("32.0.0.0") + i * 2654435761 % 2**29
        packets.append(wire.udp(5 + i / 1500, reflector, 123, number(TARGET), 1024 + i, 440))

    def incident_after(start, end):
        replay("topn_syn 20\n", [packet for packet in packets if start <= packet[0] < end])
        (incident,) = replay.incidents()
        assert "end" not in incident
        return incident.get("filter", {}).get("pcap"), unfiltered(incident)

    assert incident_after(0, 9) == (f"dst host {TARGET} and udp src port 123", set())
    shutil.rmtree(replay.out)
    withdrawn = incident_after(0, 14)
    server = "not src host 198.19.0.123"
    assert withdrawn == (f"dst host {TARGET} and udp src port 123 and {server}", set())
    assert incident_after(14, 17) == (f"dst host {TARGET} and {server} and udp src port 123", set())


def test_the_history_says_how_many_incidents_it_lacks(weir, replay):
    scanners = 150
    replay(HOME, sum((port_scan(i, f"198.18.{i}.7") for i in range(scanners)), stream(0, 300, 1)))
    report = weir.report("-o", replay.out, "--list", "incidents")
    left_out = sum(int(re.search(r"Z ([\d,]+) more", text)[1]) for text in report["warnings"])
    assert 0 < left_out == scanners - len(report["incidents"])
