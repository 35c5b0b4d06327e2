"""Verdicts on a link: nmap's scans, and a filter that is put to work."""

import contextlib
import socket
import time

import pytest

from .checks import named, ruleset

TARGET = "198.19.255.5"
CHUNK = bytes(16384)


NMAP_RUNS = {
    "syn": ("-Pn -sS 192.0.2.2", "port-scan"),
    "connect": ("-Pn -sT 192.0.2.2", "port-scan"),
    "fin": ("-Pn -sF 192.0.2.2", "port-scan"),
    "ack": ("-Pn -sA 192.0.2.2", "port-scan"),
    "window": ("-Pn -sW 192.0.2.2", "port-scan"),
    "udp": ("-Pn -sU -p 1000-1199 192.0.2.2", "port-scan"),
    "protocols": ("-Pn -sO 192.0.2.2", "port-scan"),
    "ping sweep": ("-sn -PE 198.18.0.0/25", "address-scan"),
    "arp sweep": ("-sn -PR 192.0.2.0/25", "address-scan"),
    "ipv6": ("-6 -Pn -sS fd00::2", "port-scan"),
}


@pytest.mark.parametrize("run", NMAP_RUNS)
def test_nmap(weir, link, run):
    arguments, kind = NMAP_RUNS[run]
    link.connect(ipv6=run == "ipv6", arp=True)
    link.receiver.sysctl("net.ipv4.icmp_echo_ignore_all", int(run == "ping sweep"))
    link.receiver.sysctl("net.ipv4.icmp_ratemask", 0)
    with weir.dumping(link) as dump:
        haste = "--min-rate 5000 --max-retries 1 --max-rtt-timeout 200ms".split()
        link.sender.run("nmap", "-n", *haste, *arguments.split())
    (suspect,) = dump.report["suspects"]
    scanner = link.sender_ip6 if run == "ipv6" else link.sender_ip
    assert (suspect["host"], suspect["kind"]) == (scanner, kind)


@pytest.fixture
def download(link):
    """Call it to move a little more of one download from the sender to the target."""
    link.connect()
    with link.sender.entered():
        listener = socket.create_server((link.sender_ip, 443))
    with link.receiver.entered():
        client = socket.create_connection((link.sender_ip, 443), 10, (TARGET, 0))
    with listener, client, listener.accept()[0] as server, client.makefile("rb") as received:

        def advance():
            server.sendall(CHUNK)
            assert received.read(len(CHUNK)) == CHUNK

        yield advance


@pytest.fixture
def udp_arrives(link):
    """Call it for whether UDP has reached the receiver's sockets since the last call."""
    # The receiver owns the reflectors' addresses too, and would take them for martians.
    link.receiver.sysctl(f"net.ipv4.conf.{link.rx}.accept_local", 1)
    for device in "all", link.rx:
        link.receiver.sysctl(f"net.ipv4.conf.{device}.rp_filter", 0)
    with link.receiver.entered():
        every_port = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)

    def drain():
        found = False
        with contextlib.suppress(BlockingIOError):
            while every_port.recv(2048, socket.MSG_DONTWAIT):
                found = True
        return found

    with every_port:
        yield drain


def test_the_nft_rule_stops_a_flood_and_spares_a_download(weir, link, download, udp_arrives):
    def flood_during_the_download(seed):
        stream = f"reflection:dst={TARGET},packets=20000,pps=10000"
        flood = link.start_traffic("--pace", "--seed", seed, stream)
        while flood.running:
            download()
            time.sleep(0.005)  # The download's pace.
        flood.wait()

    with weir.dumping(link) as dump:
        flood_during_the_download(seed=1)
    assert udp_arrives()
    assert named(dump.report) == {(TARGET, "flood-target")}

    rules = dump.report["suspects"][0]["filter"]["nft"]
    link.receiver.run("nft", "-f", "-", input=ruleset(rules))
    udp_arrives()
    flood_during_the_download(seed=2)
    assert not udp_arrives()
