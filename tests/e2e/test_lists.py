"""Every list, against a model that works packet by packet where weir works from flows."""

import ipaddress
import random
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from harness import write_pcap
from harness.packets import ICMP, ICMP6, TCP, UDP, ethernet, icmp_frame, ip, tcp_frame, udp_frame

pytestmark = pytest.mark.sanitize

ALL_LISTS = """
topn_ip 20
topn_port 20
topn_syn 20
topn_syn_wormdiff 20
topn_icmperror 20
topn_scans 20
topn_port_scans 20
home 198.18.0.0/29
"""
MESSAGES = {
    ICMP: {8: "pings", 0: None, 3: "unreachable", 5: "redirects", 11: "expired"},
    ICMP6: {128: "pings", 129: None, 1: "unreachable", 137: "redirects", 3: "expired"},
}
GRE = 47


class Packet(NamedTuple):
    proto: int
    src: str
    sport: int
    dst: str
    dport: int
    flags: str
    frame: bytes


def random_packet(rng):
    """Low hosts and ports are the likeliest, so that lists have both leaders and ties."""
    ipv6 = rng.random() < 0.3
    prefix = "2001:db8::" if ipv6 else "198.18.0."
    src, dst = (f"{prefix}{1 + int(rng.expovariate(0.2)) % 40}" for _ in range(2))
    sport, dport = (20 + int(rng.expovariate(0.1)) for _ in range(2))
    payload = bytes(rng.choice([0, 0, 100, 1000]))
    proto = rng.choice([TCP, TCP, TCP, UDP, UDP, ICMP6 if ipv6 else ICMP, GRE])
    flags = ""
    if proto == TCP:
        flags = rng.choice(["S", "S", "S", "SA", "A", "PA", "FA", "F", "R", "RA", "SF", "FR", ""])
        frame = tcp_frame(src, sport, dst, dport, flags, payload)
    elif proto == UDP:
        frame = udp_frame(src, sport, dst, dport, payload)
    elif proto == GRE:
        sport = dport = 0
        frame = ethernet(ip(src, dst, bytes(4) + payload, proto=GRE))
    else:
        sport, dport = rng.choice(list(MESSAGES[proto])), rng.randrange(2)
        frame = icmp_frame(src, dst, sport, dport, payload)
    return Packet(proto, src, sport, dst, dport, flags, frame)


def random_packets(seed, count=2000):
    rng = random.Random(seed)
    return [random_packet(rng) for _ in range(count)]


def address_order(host):
    address = ipaddress.ip_address(host)
    return address.version, int(address)


def ranked(rows, figure):
    return sorted(rows, key=lambda row: (figure(row), address_order(row["host"])))


def signature(ports):
    busiest = sorted(ports.items(), key=lambda item: (-item[1], item[0]))[:10]
    return [{"port": port, "packets": packets} for port, packets in busiest]


def model_flows(packets, protocols=None):
    sizes = defaultdict(list)
    for p in packets:
        if protocols is None or p.proto in protocols:
            sizes[p[:5]].append(len(p.frame))
    names = "proto", "src", "sport", "dst", "dport", "packets", "bytes"
    rows = [dict(zip(names, (*key, len(s), sum(s)), strict=True)) for key, s in sizes.items()]

    def order(r):
        ends = address_order(r["src"]), address_order(r["dst"])
        return -r["bytes"], -r["packets"], ends, r["proto"], r["sport"], r["dport"]

    return sorted(rows, key=order)


def model_hosts(packets):
    def traffic(end, host):
        sizes = [len(p.frame) for p in packets if getattr(p, end) == host]
        return {"packets": len(sizes), "bytes": sum(sizes)}

    hosts = {p.src for p in packets} | {p.dst for p in packets}
    rows = [{"host": h, "sent": traffic("src", h), "received": traffic("dst", h)} for h in hosts]
    return ranked(rows, lambda r: [-r["sent"][u] - r["received"][u] for u in ("bytes", "packets")])


def model_ports(packets, proto):
    ports = defaultdict(lambda: {"bytes": 0, "as_source": 0, "as_destination": 0})
    for p in packets:
        if p.proto == proto:
            for port, end in (p.sport, "as_source"), (p.dport, "as_destination"):
                ports[port]["bytes"] += len(p.frame)
                ports[port][end] += 1
    rows = [{"port": port, **counts} for port, counts in ports.items()]
    return sorted(rows, key=lambda row: (-row["bytes"], row["port"]))


def eworm(syns, fins, resets, icmp, sent, received, **_):
    weight = (syns + fins + resets) / (sent + received)
    conditions = {
        "E": (syns - fins) * (resets + icmp) > 100_000,
        "W": weight > 0.9,
        "w": 0.5 < weight <= 0.9,
        "O": syns > 20 and fins < 5,
        "R": fins == 0 and resets > 5,
        "M": received == 0,
    }
    return "".join(flag for flag, holds in conditions.items() if holds)


def model_syn(packets):
    counts, ports, subjects = defaultdict(Counter), defaultdict(Counter), set()
    for p in packets:
        if MESSAGES.get(p.proto, {}).get(p.sport) not in (None, "pings"):
            counts[p.dst]["icmp"] += 1
        if p.proto != TCP:
            continue
        counts[p.src]["sent"] += 1
        counts[p.dst]["received"] += 1
        if "S" not in p.flags and ("F" in p.flags or "R" in p.flags):
            subjects.add(p.dst)
            counts[p.dst]["fins" if "F" in p.flags else "resets"] += 1
        else:
            subjects.add(p.src)
            ports[p.src][p.dport] += 1
            counts[p.src].update(syns="S" in p.flags, synacks="S" in p.flags and "A" in p.flags)

    def row(host):
        names = "syns", "synacks", "fins", "resets", "sent", "received", "icmp"
        c = {name: counts[host][name] for name in names}
        weight = 100 * (c["syns"] + c["fins"] + c["resets"]) // (c["sent"] + c["received"])
        derived = {"work_weight": weight, "flags": eworm(**c), "ports": signature(ports[host])}
        return {"host": host, **c, **derived}

    return ranked(map(row, subjects), lambda r: -r["syns"])


def model_errors(packets):
    counts, ports = defaultdict(Counter), defaultdict(Counter)
    for p in packets:
        if p.proto == TCP:
            counts[p.src]["tcp"] += 1
        elif p.proto == UDP:
            counts[p.src]["udp"] += 1
            counts[p.dst]["udp_received"] += 1
            ports[p.src][p.dport] += 1
        elif message := MESSAGES.get(p.proto, {}).get(p.sport):
            host = counts[p.src if message == "pings" else p.dst]
            host.update({message: 1, "score": 2 if message == "unreachable" else 1})
    names = "score", "tcp", "udp", "udp_received", "pings", "unreachable", "redirects", "expired"
    return [
        {name: c[name] for name in names}
        | {"weight": max(c["udp"] - c["udp_received"], 0) * c["score"]}
        | {"host": host, "ports": signature(ports[host])}
        for host, c in counts.items()
        if c["tcp"] or c["udp"] or c["pings"]
    ]


def model_scans(packets, protocols=None):
    targets = defaultdict(set)
    for p in packets:
        if protocols is None or p.proto in protocols:
            targets[p.src].add((p.proto, p.dport) if protocols else p.dst)
    rows = [{"host": host, "count": len(seen)} for host, seen in targets.items()]
    return ranked(rows, lambda row: -row["count"])


def model_lists(packets):
    errors = model_errors(packets)
    return {
        "flows.top": model_flows(packets),
        "flows.tcp": model_flows(packets, [TCP]),
        "flows.udp": model_flows(packets, [UDP]),
        "flows.icmp": model_flows(packets, [ICMP, ICMP6]),
        "hosts": model_hosts(packets),
        "ports.tcp": model_ports(packets, TCP),
        "ports.udp": model_ports(packets, UDP),
        "syn": model_syn(packets),
        "icmp_errors": ranked(errors, lambda row: -row["score"]),
        "udp_errors": ranked(errors, lambda row: -row["weight"]),
        "scans.addresses": model_scans(packets),
        "scans.ports": model_scans(packets, [TCP, UDP]),
        "scans.tcp_ports": model_scans(packets, [TCP]),
        "scans.udp_ports": model_scans(packets, [UDP]),
    }


def list_at(report, path):
    for key in path.split("."):
        report = report[key]
    return report


@pytest.fixture
def report_of(weir, tmp_path, config_file):
    """The frames are spread over several samples."""

    def report(frames, *arguments, config=ALL_LISTS, gap=0.002):
        capture = write_pcap(tmp_path / "lists.pcap", frames, gap=gap)
        return weir.report("-r", capture, "-f", config_file(config), *arguments)

    return report


@pytest.mark.parametrize(("seed", "top"), [(1, 100_000), (2, 100_000), (3, 7), (4, 1)])
def test_every_list_equals_the_model(report_of, seed, top):
    packets = random_packets(seed)
    config = ALL_LISTS + "topn_syn_wormdiff 3\n"
    report = report_of([p.frame for p in packets], "--top", top, config=config)
    expected = model_lists(packets)

    assert report["exact"]
    for path, rows in expected.items():
        assert list_at(report, path) == rows[:top], path
    assert report["flows"]["count"] == len(expected["flows.top"])
    assert report["flows"]["rest"] == {
        unit: sum(row[unit] for row in expected["flows.top"][top:]) for unit in ("packets", "bytes")
    }
    worms = [row["host"] for row in expected["syn"] if row["syns"] - row["fins"] > 3]
    home = sum(host in {f"198.18.0.{n}" for n in range(8)} for host in worms)
    assert 0 < home < len(worms)
    assert report["worms"] == {"total": len(worms), "home": home, "other": len(worms) - home}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("seconds", [0.9, 6])
def test_shuffling_the_packets_changes_no_figure(report_of, seed, seconds):
    """Verdicts go by the second, so they stay only while every packet keeps its own."""
    config = ALL_LISTS + "suspect_ports 8\nsuspect_addresses 8\nsuspect_sources 8\nfixed_size\n"
    config += "suspects off\n" if seconds > 1 else ""

    def figures(frames):
        report = report_of(frames, config=config, gap=seconds / len(frames))
        # A flood's sources and filter are worked out from a sample of its flows.
        suspects = [(s["host"], s["kind"], s["count"]) for s in report.get("suspects", [])]
        incidents = [(i["host"], i["kind"], i["count"]) for i in report.get("incidents", [])]
        return report | {"suspects": suspects, "incidents": sorted(incidents)}

    frames = [p.frame for p in random_packets(100 + seed)]
    first = figures(frames)
    assert first["exact"]
    assert seconds > 1 or len({kind for _, kind, _ in first["suspects"]}) > 1

    rng = random.Random(seed)
    for _ in range(3):
        assert figures(rng.sample(frames, len(frames))) == first


def syns(src, count, dst="198.19.0.1"):
    return [tcp_frame(src, 40000, dst, 445, "S")] * count


def replies(dst, count, flags):
    return [tcp_frame("198.19.0.1", 445, dst, 40000, flags)] * count


def test_flags_at_their_thresholds(report_of):
    hosts = {  # SYNs sent; then FINs, resets and plain packets received.
        (20, 0, 0, 0): "WM",
        (21, 0, 0, 0): "WOM",
        (21, 4, 0, 0): "WO",
        (21, 5, 0, 0): "W",
        (9, 0, 0, 1): "w",
        (5, 0, 0, 5): "",
        (1, 0, 5, 0): "W",
        (1, 0, 6, 0): "WR",
        (400, 0, 250, 0): "WOR",
        (400, 0, 251, 0): "EWOR",
    }
    frames, expected = [], {}
    for number, ((sent, fins, resets, plain), flags) in enumerate(hosts.items()):
        host = f"198.18.1.{number}"
        frames += syns(host, sent) + replies(host, fins, "FA")
        frames += replies(host, resets, "R") + replies(host, plain, "A")
        expected[host] = flags
    rows = report_of(frames)["syn"]
    assert {row["host"]: row["flags"] for row in rows if row["host"] in expected} == expected


def test_worm_test_is_strict_and_heeds_the_least_weight(report_of):
    frames = syns("198.18.0.1", 21) + syns("198.18.0.2", 20) + syns("198.18.9.9", 21)
    frames += syns("198.18.0.3", 30) + replies("198.18.0.3", 30, "A")
    assert report_of(frames)["worms"] == {"total": 3, "home": 2, "other": 1}
    weighted = report_of(frames, config=ALL_LISTS + "tworm_weight 51\n")
    assert weighted["worms"] == {"total": 2, "home": 1, "other": 1}


def test_sorting_by_work_weight(report_of):
    frames = syns("198.18.0.1", 2) + syns("198.18.0.2", 3)
    frames += syns("198.18.0.3", 50) + replies("198.18.0.3", 50, "A")
    frames += syns("198.18.0.4", 9) + replies("198.18.0.4", 1, "A")
    rows = report_of(frames, config=ALL_LISTS + "topn_syn_sort 0\n")["syn"]
    assert [row["host"][-1] for row in rows[:4]] == ["2", "1", "4", "3"]


def test_later_fragments_add_to_no_port(report_of):
    later = ethernet(ip("198.18.0.1", "198.19.0.1", bytes(64), proto=UDP, offset=1480))
    report = report_of([later])
    assert report["flows"]["udp"][0]["packets"] == 1
    assert report["ports"]["udp"] == report["scans"]["ports"] == []
    assert report["udp_errors"][0]["ports"] == []


def test_an_empty_file_has_empty_lists(report_of):
    report = report_of([])
    assert report["exact"]
    assert report["suspects"] == []
    assert all(list_at(report, path) == [] for path in model_lists([]))
