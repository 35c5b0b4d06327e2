"""What people type who know tcpdump."""

import json
import socket

import pytest

from harness import Link, line_of, parse_reports, write_pcap
from harness.packets import tcp_frame, udp_frame
from harness.program import packets_by_flow

A, B = "198.18.0.1", "198.19.0.2"


@pytest.fixture
def path(tmp_path):
    frames = [tcp_frame(A, 40000, B, 80, "S"), tcp_frame(B, 80, A, 40000, "SA", size=60)]
    return write_pcap(tmp_path / "a.pcap", frames)


def test_short_forms_mean_the_long_ones(weir, path):
    expected = weir.run("dump", "-r", path, "--format", "json", "--list", "flows.top").stdout
    for words in ["-nr", path], ["-nn", "-r", path], ["-n", "-nnr", path]:
        assert weir.run("dump", *words, "--json", "--list", "flows").stdout == expected
    assert len(json.loads(expected)["flows"]["top"]) == 2


def test_an_expression_is_its_own_label(weir, path):
    long = " or ".join(f"port {port}" for port in range(70, 99))
    own = {"tcp[13]=2": 1, "tcp[12:2] & 2 != 0": 2, "len=60": 1, "port 80": 2, long: 2}
    labelled = {"syn=tcp[13]=2": 1, "my (own) web=port 80": 2}
    report = weir.report("-r", path, *(word for e in own | labelled for word in ("-e", e)))
    expected = own | {text.split("=")[0]: packets for text, packets in labelled.items()}
    assert {label: line_of(report, "cli", label)[0] for label in expected} == expected
    assert "tcp[13]=" in weir.run("dump", "-r", path, "-e", "tcp[13]=", status=2).stderr


@pytest.mark.parametrize(
    ("words", "guess"),
    [
        (["dump", "--jsno"], "--json"),
        (["dump", "--fromat=csv"], "--format"),
        (["dump", "--list", "suspect"], "suspects"),
        (["dmup"], "dump"),
        (["dump", "--yaml"], None),
        (["dump", "--list", "everything"], None),
        (["capture"], None),
    ],
)
def test_only_a_near_miss_gets_a_guess(weir, words, guess):
    error = weir.run(*words, status=2).stderr
    assert f"did you mean {guess}?" in error if guess else "did you mean" not in error


def counted_on_any(weir, host, act):
    dump = weir.start("dump", "--json", "-d", "1h", "-i", "any", ns=host)
    act()
    (report,) = parse_reports(dump.stop().stdout)
    return report


def test_any_counts_a_guests_masqueraded_packet_once(weir, namespaces):
    host, guest, world = namespaces(), namespaces(), namespaces()
    Link(host, world).connect()
    host.sysctl("net.ipv4.ip_forward", 1)
    host.ip(
        "route add default via 192.0.2.2",
        "link add docker0 type bridge",
        f"link add veth1 master docker0 up type veth peer name eth0 netns {guest.name}",
        "address add 172.17.0.1/16 dev docker0",
        "link set docker0 up",
    )
    guest.ip("address add 172.17.0.2/16 dev eth0", "link set eth0 up")
    guest.ip("route add default via 172.17.0.1")
    rule = "table ip nat { chain out { type nat hook postrouting priority 100; masquerade; }; }"
    host.run("nft", rule)

    def ask():
        with world.entered():
            server = socket.socket(type=socket.SOCK_DGRAM)
        with guest.entered():
            client = socket.socket(type=socket.SOCK_DGRAM)
        with server, client:
            server.bind((B, 7))
            client.bind(("", 5000))
            server.settimeout(10)
            client.settimeout(10)
            for _ in range(5):
                client.sendto(b"hello", (B, 7))
                server.sendto(*server.recvfrom(9))
                client.recv(9)

    report = counted_on_any(weir, host, ask)
    assert [source["name"] for source in report["interfaces"]] == ["tx0"]
    flows = {(17, "192.0.2.1", 5000, B, 7): 5, (17, B, 7, "192.0.2.1", 5000): 5}
    assert packets_by_flow(report) == flows


@pytest.mark.vm
def test_any_counts_a_bridged_packet_once_and_the_hosts_own_too(weir, namespaces):
    left, host, right = namespaces(), namespaces(), namespaces()
    inward, outward = Link(left, host), Link(host, right, tx="tx1")
    host.ip("link add br0 type bridge mcast_snooping 0", "link set br0 up")
    host.ip("link set rx0 address 02:00:00:00:01:01 master br0")
    host.ip("link set tx1 address 02:00:00:00:01:02 master br0")

    def send():
        inward.send([udp_frame(A, 1, B, 9)] * 5)
        outward.send([udp_frame(A, 2, B, 9)] * 3)

    report = counted_on_any(weir, host, send)
    assert right.interface("rx0")["stats64"]["rx"]["packets"] == 8
    assert {source["name"]: source["packets"] for source in report["interfaces"]} == {
        "rx0": 5,
        "tx1": 3,
    }


def test_any_needs_a_way_out_and_stands_alone(weir, namespace):
    assert "leads off" in weir.run("dump", "-i", "any", ns=namespace, status=1).stderr
    assert "-i any cannot" in weir.run("dump", "-i", "any", "-i", "lo", status=2).stderr
