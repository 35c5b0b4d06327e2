"""An incident's capture keeps only the headers of packets that are not the attack's."""

import pytest

from harness import run, write_pcap
from harness.packets import ethernet, icmp_frame, ip, tcp_frame, udp, udp_frame
from harness.sensor import captures_in

from .traffic import FLOOD_RATE, HOME, TARGET, flood, port_scan

SECRET = b"PASS hunter2, and more that nobody else should read"
BYSTANDERS = [
    tcp_frame("192.0.2.7", 50000, "198.19.0.21", 21, "PA", SECRET),
    tcp_frame("198.19.0.9", 50000, TARGET, 80, "PA", SECRET),
    udp_frame("192.0.2.7", 50001, "198.19.0.53", 53, SECRET),
    udp_frame("2001:db8::7", 50002, "2001:db8::53", 53, SECRET),
    udp_frame("192.0.2.7", 50003, "198.19.0.53", 514, SECRET, tags=[7]),
    icmp_frame("192.0.2.7", "198.19.0.1", 3, 3, SECRET),
    ethernet(ip("192.0.2.7", "198.19.0.53", SECRET, proto=17, offset=1480)),
    ethernet(ip("192.0.2.7", "198.19.0.1", SECRET, proto=47)),
    ethernet(SECRET, 0x88B5),
    ethernet(ip("192.0.2.7", "198.19.0.1", udp(50004, 4789, bytes(8) + SECRET))),
]
CROWD = [(time, frame) for time in (8, 10.5, 14) for frame in BYSTANDERS]
HEADERS = "frame.len", "ip.src", "ipv6.src", "tcp.srcport", "tcp.flags", "udp.srcport", "icmp.type"


def headers_in(path):
    """Of the bystanders, as tshark reads them."""
    fields = [word for field in HEADERS for word in ("-e", field)]
    words = "-Y", "not udp.srcport == 123", "-o", "ip.defragment:false", "-T", "fields", *fields
    with open(path, "rb") as file:
        return run("tshark", "-n", "-r", "-", *words, stdin=file).stdout.splitlines()


def test_the_built_in_capture_of_a_flood_has_no_payload_but_the_floods(weir, open_path):
    file = write_pcap(open_path / "in.pcap", sorted(flood(10, 2) + CROWD, key=lambda p: p[0]))
    weir.run("run", "-r", file, "-o", open_path / "out")
    (capture,) = captures_in(open_path / "out/captures")
    assert SECRET[:4] not in capture.path.read_bytes()
    assert headers_in(capture.path) == headers_in(file)
    assert capture.count("udp src port 123 and udp[50] >= 0") == 2 * FLOOD_RATE


@pytest.mark.parametrize(
    ("rule", "keeps_payloads"),
    [
        ('"total > 1k pps" for=2s', False),
        ('"floods > 0" snaplen=128', True),
        ('"floods > 0" filter="not arp"', True),
    ],
)
def test_only_an_option_brings_the_payloads_back(replay, rule, keeps_payloads):
    (capture,) = replay(HOME + f'trigger "t" {rule}\n', flood(10, 2) + CROWD).captures
    assert capture.path.read_bytes().count(SECRET) == (len(CROWD) if keeps_payloads else 0)


def test_the_few_packets_of_a_floods_first_second_keep_their_payloads(replay):
    (capture,) = replay(HOME + 'trigger "t" "floods > 0"\n', flood(9.997, 2) + CROWD).captures
    assert capture.count("udp src port 123 and udp[50] >= 0") == 2 * FLOOD_RATE


def test_a_scanners_other_traffic_keeps_no_payload(replay):
    config = HOME + 'trigger "t" "scans > 0"\n'
    (capture,) = replay(config, port_scan(10, "192.0.2.7") + CROWD).captures
    assert capture.count("tcp port 21 and tcp[tcpflags] & tcp-push != 0") == 3
    assert SECRET[:4] not in capture.path.read_bytes()
