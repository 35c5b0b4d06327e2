"""The tools that the other tests trust, checked against tshark and the kernel's own counters."""

import socket

import pytest

from harness import read_pcap, run, write_pcap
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


def test_tshark_finds_the_built_checksums_good(tmp_path):
    path = write_pcap(tmp_path / "built.pcap", FRAMES)
    checks = [f"-o{name}.check_checksum:TRUE" for name in ("ip", "tcp", "udp")]
    fields = [f"-e{name}.checksum.status" for name in ("ip", "tcp", "udp", "icmp", "icmpv6")]
    lines = run("tshark", "-nr", path, *checks, "-Tfields", *fields).stdout.splitlines()
    assert ["".join(line.split()) for line in lines] == ["11", "1", "11", "1", "11", "1", ""]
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
