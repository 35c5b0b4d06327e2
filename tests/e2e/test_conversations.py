"""Conversations: their figures against tshark, and which end is the client."""

from collections import Counter

import pytest

from harness import morning, run, traffic_file, write_pcap
from harness.oracles import tshark_counts
from harness.packets import ethernet, icmp_frame, ip, tcp_frame, udp_frame
from harness.sensor import Sensor

pytestmark = pytest.mark.sanitize

LOW, HIGH = "198.18.0.1", "198.19.0.1"


def directions(report):
    """The conversations taken apart again, in the form of flows_of()."""
    flows = {}
    for row in report["conversations"]:
        client, server = (row["client"], row["cport"]), (row["server"], row["sport"])
        for ends, way in ((*client, *server), row["up"]), ((*server, *client), row["down"]):
            if way["packets"]:
                assert (row["proto"], *ends) not in flows
                flows[row["proto"], *ends] = way["packets"], way["bytes"]
    return flows


def check_against_tshark(weir, path):
    packets, octets = Counter(), Counter()
    for (proto, src, sport, dst, dport), counts in tshark_counts(path)[1].items():
        key = (proto, src, sport, dst, dport) if proto in (6, 17) else (proto, src, 0, dst, 0)
        packets[key] += counts[0]
        octets[key] += counts[1]
    report = weir.report("-r", path, "--top", 100_000)
    assert directions(report) == {key: (packets[key], octets[key]) for key in packets}

    pairs = {(key[0], frozenset([key[1:3], key[3:]])) for key in packets}
    sizes = [row["up"]["bytes"] + row["down"]["bytes"] for row in report["conversations"]]
    assert report["counts"]["conversations"] == len(sizes) == len(pairs)
    assert sizes == sorted(sizes, reverse=True)
    return report


def test_every_packet_is_in_one_conversation(weir, tmp_path):
    check_against_tshark(weir, write_pcap(tmp_path / "morning.pcap", morning.frames()))


def test_whoever_tshark_saw_send_a_syn_is_a_client(weir, tmp_path):
    path = traffic_file(tmp_path / "office.pcap", "-d", "8s", "office:load=10")
    rows = check_against_tshark(weir, path)["conversations"]
    fields = "-Tfields", "-eip.src", "-etcp.srcport", "-eip.dst", "-etcp.dstport"
    syns = run("tshark", "-nr", path, "-Y", "ip and tcp.flags == 2", *fields).stdout.splitlines()
    found = {"{client}\t{cport}\t{server}\t{sport}".format(**row) for row in rows}
    assert len(syns) > 100 and set(syns) <= found


CASES = {
    "a SYN from the lower port": [tcp_frame(HIGH, 20, LOW, 50000, "S")],
    "a SYN+ACK alone": [tcp_frame(LOW, 50000, HIGH, 20, "SA")],
    "the middle of a connection": [
        tcp_frame(LOW, 443, HIGH, 50000),
        tcp_frame(HIGH, 50000, LOW, 443),
    ],
    "an answer alone": [udp_frame(LOW, 53, HIGH, 40000)],
    "equal ports, one way": [udp_frame(HIGH, 123, LOW, 123)],
    "a ping": [icmp_frame(LOW, HIGH, 0), icmp_frame(HIGH, LOW, 8), icmp_frame(LOW, HIGH, 3, 3)],
    "an echo reply alone": [icmp_frame(LOW, HIGH, 0)],
    "multicast from the lower port": [udp_frame(HIGH, 1900, "239.255.255.250", 3702)],
    "a tunnel, one way": [ethernet(ip(HIGH, LOW, bytes(20), proto=50))],
}


@pytest.mark.parametrize("case", CASES)
def test_the_client(weir, tmp_path, case):
    (row,) = weir.report("-r", write_pcap(tmp_path / "in.pcap", CASES[case]))["conversations"]
    assert row["client"] == HIGH
    assert row["up"]["packets"] + row["down"]["packets"] == len(CASES[case])


def test_equals_and_a_host_that_talks_to_itself(weir, tmp_path):
    ends = (HIGH, LOW), (LOW, HIGH), (HIGH, HIGH)
    frames = [udp_frame(src, 123, dst, 123) for src, dst in ends]
    rows = weir.report("-r", write_pcap(tmp_path / "in.pcap", frames))["conversations"]
    assert [(r["client"], r["server"], r["up"]["packets"], r["down"]["packets"]) for r in rows] == [
        (LOW, HIGH, 1, 1),
        (HIGH, HIGH, 1, 0),
    ]


def test_a_sensor_serves_and_stores_them(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, "topn_conversations 5\n", "-a", "1h")
    # The ports suggest the other client, so the viewer must have the roles from the sensor.
    link.send([tcp_frame(LOW, 20, HIGH, 50000, "S", size=60)] * 3)
    rows = sensor.counted(3)["conversations"]
    assert [(row["client"], row["up"]) for row in rows] == [(LOW, {"packets": 3, "bytes": 180})]

    sensor.process.stop()
    stored = weir.reports("-o", sensor.out, "--host", HIGH)
    assert sum(row["up"]["packets"] for r in stored for row in r["conversations"]) == 3
