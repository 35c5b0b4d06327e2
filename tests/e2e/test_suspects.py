"""Who is named, and who is not, with the built-in configuration."""

import pytest

from harness import write_pcap
from harness.packets import arp_frame, icmp_frame, tcp_frame, udp_frame

HOST, PEER, OTHER = "198.18.0.1", "198.19.0.1", "198.19.0.2"


def many(count, prefix="198.19"):
    return [f"{prefix}.{1 + n // 250}.{1 + n % 250}" for n in range(count)]


def refused(src, dst, port, sport=40000):
    return [tcp_frame(src, sport, dst, port, "S"), tcp_frame(dst, port, src, sport, "RA")]


def half_open(src, dst, port, sport=40000):
    return [tcp_frame(src, sport, dst, port, "S"), tcp_frame(dst, port, src, sport, "SA")]


def connection(src, dst, port, sport=40000):
    closing = [tcp_frame(src, sport, dst, port, "FA"), tcp_frame(dst, port, src, sport, "FA")]
    return half_open(src, dst, port, sport) + closing


def query(src, dst, port=53, sport=40000):
    return [udp_frame(src, sport, dst, port), udp_frame(dst, port, src, sport, bytes(100))]


def solicitation(number):
    return icmp_frame("2001:db8::1", f"ff02::1:ff00:{number:x}", 135)


def joined(exchanges):
    return [frame for exchange in exchanges for frame in exchange]


def port_scan(src, dst, ports):
    return joined(refused(src, dst, port) for port in range(1, ports + 1))


def named(report):
    return sorted((suspect["host"], suspect["kind"]) for suspect in report["suspects"])


@pytest.fixture
def report_of(weir, tmp_path, config_file):
    def report(frames, config=None):
        options = ["-f", config_file("topn_syn 20\n" + config)] if config else []
        return weir.report("-r", write_pcap(tmp_path / "alarm.pcap", frames), *options)

    return report


INNOCENT = {
    "100 tries at one closed port": lambda: joined(
        refused(HOST, PEER, 23, 40000 + n) for n in range(100)
    ),
    "one very fast download": lambda: (
        half_open(HOST, PEER, 443) + [tcp_frame(PEER, 443, HOST, 40000, "A", bytes(1400))] * 10000
    ),
    "a busy web server": lambda: joined(
        connection(client, HOST, 443, 30000 + n) for n, client in enumerate(many(2000))
    ),
    "a web server seen in one direction": lambda: joined(
        connection(client, HOST, 443)[::2] for client in many(1200)
    ),
    "a resolver whose queries are answered": lambda: joined(
        query(HOST, server, sport=30000 + n) for n, server in enumerate(many(2000))
    ),
    "a resolver with some timeouts": lambda: joined(
        query(HOST, server)[: 1 if n % 20 == 0 else 2] for n, server in enumerate(many(2000))
    ),
    "DNS replies whose queries went unseen": lambda: joined(
        query(client, HOST, sport=30000 + n)[1:] for n, client in enumerate(many(1200))
    ),
    "a UDP server on a high port": lambda: joined(
        query(client, HOST, 51820, 30000 + n) for n, client in enumerate(many(1200))
    ),
    "a crawler whose connections succeed": lambda: joined(
        connection(HOST, server, 443) for server in many(500)
    ),
    "a monitor whose pings are answered": lambda: joined(
        [icmp_frame(HOST, peer, 8), icmp_frame(peer, HOST, 0)] for peer in many(200)
    ),
    "a router whose ARP is answered": lambda: joined(
        [arp_frame(HOST, peer), arp_frame(peer, HOST, reply=True)] for peer in many(200)
    ),
    "a router whose solicitations are answered": lambda: joined(
        [solicitation(n), icmp_frame(f"2001:db8::{n:x}", "2001:db8::1", 136)] for n in range(2, 200)
    ),
    "hosts that probe for their own addresses": lambda: [
        arp_frame("0.0.0.0", peer) for peer in many(200)
    ],
    "multicast DNS": lambda: [udp_frame(peer, 5353, "224.0.0.251", 5353) for peer in many(1200)],
    "backscatter": lambda: [
        tcp_frame(HOST, 80, peer, 30000 + n, "SA" if n % 2 else "RA")
        for n, peer in enumerate(many(1200))
    ],
    "99 ports": lambda: port_scan(HOST, PEER, 99),
    "49 addresses": lambda: [tcp_frame(HOST, 40000, peer, 22, "S") for peer in many(49)],
    "999 sources": lambda: [tcp_frame(peer, 40000, HOST, 80, "S") for peer in many(999)],
}

GUILTY = {
    "100 closed ports": (lambda: port_scan(HOST, PEER, 100), "port-scan"),
    "null packets": (
        lambda: [tcp_frame(HOST, 40000, PEER, port, "") for port in range(1, 101)],
        "port-scan",
    ),
    "Xmas packets": (
        lambda: [tcp_frame(HOST, 40000, PEER, port, "FPU") for port in range(1, 101)],
        "port-scan",
    ),
    "UDP ports": (
        lambda: joined(
            [udp_frame(HOST, 40000, PEER, port), icmp_frame(PEER, HOST, 3, 3)]
            for port in range(1, 101)
        ),
        "port-scan",
    ),
    "a port scan from a busy proxy": (
        lambda: port_scan(HOST, PEER, 100) + joined(connection(HOST, p, 443) for p in many(2000)),
        "port-scan",
    ),
    "50 addresses": (
        lambda: [tcp_frame(HOST, 40000, peer, 22, "S") for peer in many(50)],
        "address-scan",
    ),
    "a sweep from a busy resolver": (
        lambda: joined(
            [refused(HOST, p, 22) for p in many(50)] + [query(HOST, p) for p in many(999)]
        ),
        "address-scan",
    ),
    "pings": (lambda: [icmp_frame(HOST, peer, 8) for peer in many(50)], "address-scan"),
    "ARP": (lambda: [arp_frame(HOST, peer) for peer in many(50)], "address-scan"),
    "a SYN flood that is answered": (
        lambda: joined(half_open(peer, HOST, 80, 30000 + n) for n, peer in enumerate(many(1000))),
        "flood-target",
    ),
    "a SYN flood that is refused": (
        lambda: joined(refused(peer, HOST, 80, 30000 + n) for n, peer in enumerate(many(1000))),
        "flood-target",
    ),
    "a UDP flood": (
        lambda: joined(
            [udp_frame(peer, 40000, HOST, 9), icmp_frame(HOST, peer, 3, 3)] for peer in many(1000)
        ),
        "flood-target",
    ),
}


@pytest.mark.parametrize("case", INNOCENT)
def test_no_suspect(report_of, case):
    assert report_of(INNOCENT[case]())["suspects"] == []


@pytest.mark.parametrize("case", GUILTY)
def test_one_suspect(report_of, case):
    frames, kind = GUILTY[case]
    assert named(report_of(frames())) == [(HOST, kind)]


def test_a_sweep_by_neighbour_solicitation(report_of):
    report = report_of([solicitation(n) for n in range(2, 52)])
    assert named(report) == [("2001:db8::1", "address-scan")]


def test_evidence_leaves_out_open_ports(report_of):
    frames = port_scan(HOST, PEER, 998) + half_open(HOST, PEER, 999) + half_open(HOST, PEER, 1000)
    (suspect,) = report_of(frames)["suspects"]
    assert suspect["evidence"] == f"998 ports on 1 host; 998 probes refused (SYN to {PEER})"


def test_both_targets_are_in_the_evidence(report_of):
    (suspect,) = report_of(port_scan(HOST, PEER, 200) + port_scan(HOST, OTHER, 200))["suspects"]
    expected = f"200 ports on 2 hosts; 400 probes refused (SYN to {PEER}, {OTHER})"
    assert suspect["evidence"] == expected


def test_a_trusted_host_is_counted_but_not_named(report_of):
    frames = port_scan(HOST, PEER, 200) + port_scan(OTHER, PEER, 200)
    report = report_of(frames, f"trusted {HOST}\n")
    assert named(report) == [(OTHER, "port-scan")]
    assert (report["syn"][0]["host"], report["syn"][0]["syns"]) == (HOST, 200)


def test_limits_can_be_configured(report_of):
    frames = port_scan(HOST, PEER, 20)
    assert named(report_of(frames, "suspect_ports 20\n")) == [(HOST, "port-scan")]
    assert named(report_of(frames, "suspect_ports 21\n")) == []


def test_our_broadcast_address_is_no_flood_target(report_of):
    frames = [udp_frame(peer, 137, "198.19.255.255", 137) for peer in many(1200)]
    assert named(report_of(frames, "home 198.19.0.0/16\n")) == []


def test_a_recorded_arp_sweep(weir, captures):
    report = weir.report("-r", captures / "nmap-vsn.pcap")
    assert named(report) == [("192.168.1.71", "address-scan")]


def test_recorded_web_browsing(weir, captures):
    assert weir.report("-r", captures / "wikipedia.pcap")["suspects"] == []


NMAP_RUNS = {
    "syn": ("-Pn -sS 192.0.2.2", "port-scan"),
    "connect": ("-Pn -sT 192.0.2.2", "port-scan"),
    "fin": ("-Pn -sF 192.0.2.2", "port-scan"),
    "udp": ("-Pn -sU -p 1000-1199 192.0.2.2", "port-scan"),
    "ping sweep": ("-sn -PE 198.18.0.0/25", "address-scan"),
    "arp sweep": ("-sn -PR 192.0.2.0/25", "address-scan"),
    "ipv6": ("-6 -Pn -sS fd00::2", "port-scan"),
}


@pytest.mark.parametrize("run", NMAP_RUNS)
def test_nmap(weir, link, run):
    arguments, kind = NMAP_RUNS[run]
    link.connect(ipv6=run == "ipv6", arp=True)
    link.receiver.sysctl("net.ipv4.icmp_echo_ignore_all", 1)
    link.receiver.sysctl("net.ipv4.icmp_ratemask", 0)
    with weir.dumping(link) as dump:
        haste = "--min-rate 5000 --max-retries 1 --max-rtt-timeout 200ms".split()
        link.sender.run("nmap", "-n", *haste, *arguments.split())
    scanner = link.sender_ip6 if run == "ipv6" else link.sender_ip
    assert named(dump.report) == [(scanner, kind)]
