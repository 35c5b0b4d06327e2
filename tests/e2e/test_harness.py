"""The tools that the other tests trust, checked against tshark and the kernel's own counters."""

import socket

import pytest

from harness import read_pcap, run, traffic_file, write_pcap
from harness.packets import arp_frame, ethernet, icmp_frame, ipv6, tcp_frame, udp, udp_frame

FRAMES = [
    tcp_frame("198.18.0.1", 40000, "198.19.0.1", 80, "S"),
    tcp_frame("2001:db8::1", 40000, "2001:db8::2", 80, "PA", b"odd"),
    udp_frame("198.18.0.1", 40000, "198.19.0.1", 9, b"odd", tags=[(0x88A8, 5), 100], size=80),
    ethernet(ipv6("2001:db8::1", "2001:db8::2", udp(40000, 9), extensions=[(0, bytes(6))])),
    icmp_frame("198.18.0.1", "198.19.0.1", 8),
    icmp_frame("2001:db8::1", "2001:db8::2", 128),
    arp_frame("198.18.0.1", "198.18.0.2"),
]


def checksum_statuses(path):
    """For each frame, a 1 for each good checksum and a 0 for each bad one."""
    checks = [f"-o{name}.check_checksum:TRUE" for name in ("ip", "tcp", "udp")]
    fields = [f"-e{name}.checksum.status" for name in ("ip", "tcp", "udp", "icmp", "icmpv6")]
    lines = run("tshark", "-nr", path, *checks, "-Tfields", *fields).stdout.splitlines()
    return ["".join(line.split()) for line in lines]


def test_tshark_finds_the_built_checksums_good(tmp_path):
    path = write_pcap(tmp_path / "built.pcap", FRAMES)
    assert checksum_statuses(path) == ["11", "1", "11", "1", "11", "1", ""]
    assert [record.frame for record in read_pcap(path)] == FRAMES


@pytest.mark.vm
def test_a_link_carries_only_what_is_sent(link):
    link.send(FRAMES * 100)
    counters = link.receiver.interface(link.rx)["stats64"]
    assert (counters["rx"]["packets"], counters["tx"]["packets"]) == (700, 0)


@pytest.mark.parametrize("address", ["198.19.7.7", "2001:db8:7::7"])
def test_a_connected_receiver_answers_for_its_ranges(link, address):
    link.connect(ipv6=True)
    with link.sender.entered(), pytest.raises(ConnectionRefusedError):
        socket.create_connection((address, 80), timeout=10)


def test_generated_flows_follow_the_stated_pattern(tmp_path):
    path = traffic_file(tmp_path / "flows.pcap", "flows:packets=20,flows=10,first=65530")
    ports = [80, 443, 22, 25, 3306, 53, 123, 9]
    expected = [
        f"198.18.{f % 65536 // 256}.{f % 256}.{10000 + f // 65536} > "
        f"198.19.0.{1 + f % 250}.{ports[f % 8]}: UDP, length 18"
        for f in range(65530, 65540)
    ]
    printed = run("tcpdump", "-tqnr", "-", input=path.read_bytes(), text=False).stdout.decode()
    assert printed.replace("IP ", "").splitlines() == expected * 2


def test_tshark_finds_the_generated_checksums_good(tmp_path):
    streams = "office:duration=300ms", "flows:packets=99,flows=99,proto=mixed,ip=6,size=201"
    path = traffic_file(tmp_path / "mix.pcap", *streams, "port-scan:ports=9,refused=1")
    statuses = checksum_statuses(path)
    assert len(statuses) > 200 and set(statuses) == {"1", "11"}


def test_random_addresses_do_not_repeat(tmp_path):
    path = traffic_file(tmp_path / "worm.pcap", "worm:packets=130560")
    assert len({record.frame[30:34] for record in read_pcap(path)}) == 130560


def test_the_generator_sends_exact_counts_and_only_to_owned_addresses(link):
    assert "use -w" in link.traffic("--anywhere", "worm", status=2).stderr
    link.traffic("flows:packets=5000,flows=100", "heavy:packets=100")
    received = link.receiver.interface(link.rx)["stats64"]["rx"]
    assert (received["packets"], received["bytes"]) == (5100, 5000 * 60 + 100 * 1400)
