"""Incidents in files, where what was sent is known. A dense second's volume is an estimate."""

import csv
import re

import pytest

from harness import traffic_file
from harness.pcap import START
from harness.sensor import tcpdump_count

from .traffic import FLOOD_RATE, FLOOD_SIZE, HOME, TARGET, flood, port_scan, second_of, stream


def span_of(incident):
    return second_of(incident["start"]), second_of(incident["end"])


def test_a_pause_does_not_split_an_incident_but_a_minute_does(weir, replay):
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


def test_a_flood_that_resumes_does_not_take_its_first_wave_for_honest_traffic(weir, open_path):
    """Its random ports include those of collectors, such as VXLAN's, which owe no answer."""
    waves = "reflection:pps=25000,packets=300000", "reflection:pps=25000,packets=25000,start=16.95s"
    file = traffic_file(open_path / "waves.pcap", "--snaplen", 64, *waves)
    reports = weir.reports("-r", file, "-a", 1)
    suspects = [suspect for report in reports for suspect in report["suspects"]]
    assert {s["filter"]["pcap"] for s in suspects} == {"dst host 198.19.255.5 and udp src port 123"}
    assert [suspect["packets"] for suspect in suspects[-2:]] == [1250, 23750]


def test_two_floods_of_a_million_flows_do_not_pass_for_a_conversation(weir, open_path):
    file = traffic_file(
        open_path / "two.pcap", "--anywhere", "--snaplen", 64, "syn-flood", "reflection"
    )
    syn, ntp = weir.report("-r", file, "--list", "incidents")["incidents"]
    assert (syn["packets"], ntp["packets"]) == pytest.approx((1_000_000, 100_000), rel=0.02)
    assert [each["vector"] for each in syn["unfiltered"]] == ["syn"]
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


def test_the_internets_scans_crowd_out_nothing(weir, replay, namespace, receivers):
    receiver, scanners = receivers(namespace), 400
    packets = stream(0, 900, 1) + flood(500, 2) + port_scan(510, "192.0.2.66")
    for i in range(scanners):
        packets += port_scan(1.5 * i, f"198.{18 + i // 250}.{i % 250}.7")
    replay(HOME + receiver.line, packets, "--notify", ns=namespace)

    report = weir.report("-o", replay.out, "--list", "incidents")
    hosts = [incident["host"] for incident in report["incidents"]]
    assert {TARGET, "192.0.2.66"} <= set(hosts)
    assert len(hosts) < 120
    left_out = sum(int(re.search(r"Z ([\d,]+) more", text)[1]) for text in report["warnings"])
    assert len(hosts) + left_out == scanners + 2

    told = {
        kind: {p["incident"]["host"] for p in receiver.posts if p["event"] == kind}
        for kind in ("suspect", "cleared")
    }
    assert {TARGET, "192.0.2.66"} <= told["suspect"] == told["cleared"]
    assert len(receiver.posts) < 30
    untold = re.findall(r"so (\d+) got none", " ".join(post["text"] for post in receiver.posts))
    assert len(told["suspect"]) + sum(map(int, untold)) == len(hosts)
