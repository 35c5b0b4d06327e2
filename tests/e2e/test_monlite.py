"""mon.lite, split as Ourmon 2.4's back end splits it, against a model of Ourmon's counting."""

import ipaddress
import random
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from harness import write_pcap
from harness.environment import OURMON_TUPLES
from harness.packets import BROADCAST_MAC, RECEIVER_MAC, ethernet, icmp, ip, tcp, udp, udp_frame
from harness.pcap import START

TUPLES = """
sysname edge1
fixed_ipproto
fixed_tcp3 80 443
fixed_iprange1 198.18.0.0 255.255.0.0 198.19.0.0 255.255.0.0 campus world
fixed_cast 198.18.0.0 255.255.0.0
fixed_size
topn_ip 100
topn_port 20
topn_syn 20
topn_syn_sort 1
topn_icmperror 20
topn_scans 20
topn_port_scans 20
topn_irc 10
"""
MULTICAST_MAC = "01:00:5e:00:00:01"
ICMP, TCP, UDP, GRE = 1, 6, 17, 47
IRC = b"JOIN #weir\r\n", b"PING :a\r\n", b"PONG :a\r\n", b"PRIVMSG #weir :hi\r\n"
HOSTS = [f"198.{net}.0.{host}" for net in (18, 19) for host in range(1, 6)] + ["203.0.113.9"]
WORMS = "198.18.7.7", "198.19.7.7", "198.19.7.8"


class Packet(NamedTuple):
    proto: int
    src: str
    dst: str
    sport: int = 0  # ICMP: the type
    dport: int = 0
    flags: str = ""
    payload: bytes = bytes(20)
    mac: str = RECEIVER_MAC

    @property
    def size(self):
        return 34 + {TCP: 20, UDP: 8, ICMP: 8, GRE: 0}[self.proto] + len(self.payload)

    def frame(self):
        body = {
            TCP: tcp(self.sport, self.dport, self.flags, self.payload),
            UDP: udp(self.sport, self.dport, self.payload),
            ICMP: icmp(self.sport % 256, self.dport % 256, self.payload),
            GRE: self.payload,
        }[self.proto]
        return ethernet(ip(self.src, self.dst, body, proto=self.proto), dst=self.mac)


def traffic(seed):
    """Chatter among a few hosts, with every kind of packet that a field counts, and three worms."""
    draw = random.Random(seed)
    ports = [22, 53, 80, 443, 6667, *range(40000, 40020)]
    packets = []
    for _ in range(4000):
        src, dst = draw.choices(HOSTS, range(1, 12))[0], draw.choice(HOSTS)
        ends = src, dst, draw.choice(ports), draw.choice(ports)
        filler = bytes(draw.choice([20, 46, 47, 446, 447, 946, 947, draw.randrange(20, 1400)]))
        flags = draw.choice(["S", "SA", "A", "A", "PA", "FA", "FA", "R", "RA"])
        mac = draw.choice([RECEIVER_MAC] * 8 + [MULTICAST_MAC, BROADCAST_MAC])
        kinds = [
            Packet(TCP, *ends, flags, filler),
            Packet(TCP, *ends, "PA", draw.choices(IRC, [1, 2, 3, 4])[0]),
            Packet(UDP, *ends, "", filler, mac),
            Packet(ICMP, src, dst, draw.choice([0, 3, 3, 5, 8, 11]), draw.randrange(2)),
            Packet(GRE, src, dst, payload=filler * 3),
        ]
        packets += draw.choices(kinds, [10, 1, 5, 3, 1]) if src != dst else []
    for number, worm in enumerate(WORMS):
        victims = [f"198.19.9.{host}" for host in range(1, 60 + 10 * number)]
        packets += [Packet(TCP, worm, host, 5000, draw.choice([139, 445]), "S") for host in victims]
        packets += [Packet(TCP, host, worm, 445, 5000, "RA") for host in victims[:7]]
    draw.shuffle(packets)
    return packets


def port_sample(ports):
    return dict(sorted(ports.items(), key=lambda item: (-item[1], item[0]))[:10])


def sample_fields(ports):
    return [len(port_sample(ports)), port_sample(ports)]


def byte_sums(packets, classify, classes):
    sums = Counter()
    for packet in packets:
        sums[classify(packet)] += packet.size
    return [sums[name] for name in classes]


def expected_counters(packets):
    def port(packet):
        ports = (packet.sport, packet.dport) if packet.proto == TCP else ()
        return next((wanted for wanted in (80, 443) if wanted in ports), None)

    def crosses(packet):
        return {packet.src[:7], packet.dst[:7]} == {"198.18.", "198.19."}

    sizes = Counter(sum(p.size > limit for limit in (100, 500, 1000)) for p in packets)
    macs = MULTICAST_MAC, RECEIVER_MAC, BROADCAST_MAC, None
    return {
        "pkts": [len(packets), 0, 0, 0],
        "fixed_ipproto": byte_sums(packets, lambda p: p.proto, [TCP, UDP, ICMP, GRE]),
        "fixed_tcp3": byte_sums(packets, port, [80, 443, None]),
        "fixed_iprange1": byte_sums(packets, crosses, [True, False]),
        "fixed_cast": byte_sums(packets, lambda p: p.mac, macs),
        "fixed_size": [sizes[index] for index in range(4)],
    }


def flow_tables(packets):
    names = {TCP: "tcp", UDP: "udp", ICMP: "icmp", GRE: "47"}
    tables = defaultdict(Counter)
    for p in packets:
        flow = f"{p.src}.{p.sport}->{p.dst}.{p.dport}"
        tables["topn_ip"][f"{flow}({names[p.proto]})"] += p.size
        if p.proto != GRE:
            tables[f"topn_{names[p.proto]}"][flow] += p.size
    return {tag: {flow: [size] for flow, size in table.items()} for tag, table in tables.items()}


def port_table(packets, proto):
    table = defaultdict(lambda: [0, 0, 0])
    for p in (p for p in packets if p.proto == proto):
        for port, column in (p.sport, 1), (p.dport, 2):
            table[str(port)][0] += p.size
            table[str(port)][column] += 1
    return table


def scan_table(packets, protos, target):
    targets = defaultdict(set)
    for p in (p for p in packets if p.proto in protos):
        targets[p.src].add(target(p))
    return {host: [len(seen)] for host, seen in targets.items()}


def syn_table(packets):
    counts, ports, subjects = defaultdict(Counter), defaultdict(Counter), set()
    for p in packets:
        if p.proto == ICMP and p.sport in (3, 5, 11):
            counts[p.dst]["icmp"] += 1
        if p.proto != TCP:
            continue
        kind = next((letter for letter in "SFR" if letter in p.flags), "plain")
        subject = p.dst if kind in ("F", "R") else p.src
        subjects.add(subject)
        counts[subject].update([kind, "synack"] if p.flags == "SA" else [kind])
        counts[p.src]["sent"] += 1
        counts[p.dst]["recv"] += 1
        if kind in ("S", "plain"):
            ports[p.src][p.dport] += 1
    fields = "S", "synack", "F", "R", "sent", "recv", "icmp"
    return {h: [counts[h][f] for f in fields] + sample_fields(ports[h]) for h in subjects}


def error_tables(packets):
    counts, ports, senders = defaultdict(Counter), defaultdict(Counter), set()
    for p in packets:
        if p.proto in (TCP, UDP) or (p.proto, p.sport) == (ICMP, 8):
            senders.add(p.src)
            counts[p.src][{TCP: "tcp", UDP: "udp", ICMP: "pings"}[p.proto]] += 1
        if p.proto == UDP:
            ports[p.src][p.dport] += 1
            counts[p.dst]["recv"] += 1
        if p.proto == ICMP:
            counts[p.dst][p.sport] += 1
    icmp_rows, udp_rows = {}, {}
    for host in senders:
        c = counts[host]
        score = c["pings"] + 2 * c[3] + c[5] + c[11]
        weight = max(c["udp"] - c["recv"], 0) * score
        icmp_rows[host] = [score, c["tcp"], c["udp"], c["pings"], c[3], c[5], c[11]]
        udp_rows[host] = [weight, c["udp"], c["recv"], c[3], c["pings"]]
        udp_rows[host] += sample_fields(ports[host])
    return {"icmperror_list": icmp_rows, "udperror_list": udp_rows}


def expected_lists(packets):
    return {
        **flow_tables(packets),
        **error_tables(packets),
        "syn_list": syn_table(packets),
        "tcp_ports": port_table(packets, TCP),
        "udp_ports": port_table(packets, UDP),
        "ip_scan": scan_table(packets, [TCP, UDP, ICMP, GRE], lambda p: p.dst),
        "ip_portscan": scan_table(packets, [TCP, UDP], lambda p: (p.proto, p.dport)),
        "tcp_portscan": scan_table(packets, [TCP], lambda p: p.dport),
        "udp_portscan": scan_table(packets, [UDP], lambda p: p.dport),
    }


def split_lines(text):
    """The fields of each line by its tag: spaces deleted, then split at colons."""
    return {
        line[0]: line for line in (raw.replace(" ", "").split(":") for raw in text.splitlines())
    }


def value_of(field):
    if field.isdigit():
        return int(field)
    numbers = [int(number) for number in field.split(",")[:-1]]
    return dict(zip(numbers[::2], numbers[1::2], strict=True))


def rows_of(fields, stride):
    """Rows start at field 2, and go on until one's first field is empty."""
    rows, at = [], 2
    while fields[at]:
        rows.append((fields[at], [value_of(field) for field in fields[at + 1 : at + stride]]))
        at += stride
    return rows


@pytest.fixture(params=["own", "tuples.conf"])
def tuples(request):
    if request.param == "own":
        return TUPLES
    return OURMON_TUPLES.read_text()


@pytest.fixture
def monlite(weir, config_file, open_path):
    def dump(config, frames):
        capture = write_pcap(open_path / "in.pcap", frames)
        words = "dump", "-r", capture, "-f", config_file(config), "--format", "monlite"
        return weir.run(*words).stdout

    return dump


@pytest.mark.parametrize("seed", [1, 2])
def test_every_field_that_the_back_end_reads(monlite, tuples, seed):
    packets = traffic(seed)
    lines = split_lines(monlite(tuples, [packet.frame() for packet in packets]))

    assert list(lines)[:2] == ["sysname", "pkts"]
    assert lines["sysname"][1] == "edge1"
    for tag, values in expected_counters(packets).items():
        assert [int(field) for field in lines[tag][2:9:2]] == values, tag
    assert lines["fixed_tcp3"][1:4:2] == ["80", "443"]
    assert lines["fixed_iprange1"][1] == "campus-world"
    said = Counter(packet.payload for packet in packets)
    assert [int(field) for field in lines["ircstats"][1:5]] == [said[command] for command in IRC]

    tables = expected_lists(packets)
    assert int(lines["hs_stat"][7]) == len(tables["topn_ip"])
    for tag, table in tables.items():
        rows = rows_of(lines[tag], stride=1 + len(next(iter(table.values()))))
        ranked = sorted((values[0] for values in table.values()), reverse=True)
        assert int(lines[tag][1]) == len(table), tag
        assert [values[0] for _, values in rows] == ranked[: 100 if "topn" in tag else 20], tag
        assert rows == [(key, table[key]) for key in dict(rows)], tag


def test_worms_and_filter_sets(monlite, open_path):
    packets = traffic(3)
    text = monlite(
        f"""topn_syn 1
        topn_syn_wormfile {open_path}
        topn_syn_wormdiff 30
        topn_syn_homeip 198.18.0.0 255.255.0.0
        bpf "by port" "ssh" "tcp port 22"
        bpf-next "udp" "udp"
        bpf-packets
        bpf "gre" "gre" "ip proto 47"
        bpf-noxtra""",
        [packet.frame() for packet in packets],
    )

    def line(p):
        return "ssh" if p.proto == TCP and 22 in (p.sport, p.dport) else p.proto == UDP

    ssh, all_udp, other = byte_sums(packets, line, ["ssh", True, False])
    assert f"\nbpf:by port:0:2:ssh:{ssh}:udp:{all_udp}:xtra:{other}\n" in text
    assert f"\nbpf:gre:1:1:gre:{sum(p.proto == GRE for p in packets)}:xtra:0\n" in text

    worms = {host: row for host, row in syn_table(packets).items() if row[0] - row[2] > 30}
    campus = ipaddress.ip_network("198.18.0.0/16")
    home = sum(ipaddress.ip_address(host) in campus for host in worms)
    assert set(worms) >= set(WORMS)
    assert f"\ntworm: {len(worms)}: {home}: {len(worms) - home}:\n" in text
    rows = [row.split(":") for row in (open_path / "tcpworm.txt").read_text().splitlines()]
    assert {row[0]: [value_of(field) for field in row[1:10]] for row in rows} == worms


def test_ipv6_rows_leave_the_old_lines_whole(monlite):
    frames = [
        udp_frame("198.18.0.1", 1, "198.19.0.1", 53),
        udp_frame("2001:db8::1", 2, "2001:db8::2", 53),
    ]
    assert monlite("topn_ip 5\ntopn_scans 5", [(0, frames[0]), (30, frames[1])]).splitlines() == [
        "pkts: caught:2 : drops:0: caught2:0 : drop2:0",
        "topn_ip : 2 : 198.18.0.1.1->198.19.0.1.53(udp): 42 : ",
        "topn_ip6 : 2 : [2001:db8::1].2->[2001:db8::2].53(udp): 62 : ",
        "topn_tcp : 0 : ",
        "topn_udp : 2 : 198.18.0.1.1->198.19.0.1.53: 42 : ",
        "topn_udp6 : 2 : [2001:db8::1].2->[2001:db8::2].53: 62 : ",
        "topn_icmp : 0 : ",
        "#hs_stat: 0: 0: bfirst: bother: bmiss: coll: insert: fcount:",
        "hs_stat: 0: 0: 0: 0: 0: 0: 2: 0:",
        "ip_scan: 2 : 198.18.0.1 : 1 : ",
        "ip_scan6: 2 : [2001:db8::1] : 1 : ",
        f"time:{START}:30:",
    ]
