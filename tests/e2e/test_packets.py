"""What each kind of packet counts as, in both engines."""

import random
import struct

import pytest

from harness import SOURCE, flows_of, line_of, write_pcap
from harness.oracles import tshark_counts
from harness.packets import (
    UDP,
    arp_frame,
    ethernet,
    icmp,
    icmp_frame,
    ip,
    ipv4,
    ipv6,
    tcp,
    tcp_frame,
    udp,
    udp_frame,
)
from harness.program import packets_by_flow, total_of
from harness.wrappings import IP_TUNNELS, TAGS, TUNNELS, mpls, pppoe

A, B, A6, B6 = "198.18.0.1", "198.19.0.1", "2001:db8::1", "2001:db8::2"
SYN = ip(A, B, tcp(40000, 80, "S"))
SYN_FLOW, UDP_FLOW, UDP6_FLOW = (6, A, 40000, B, 80), (17, A, 1, B, 53), (17, A6, 1, B6, 53)


def test_rules_see_through_up_to_twelve_tags_unless_literal(count):
    stacks = [], [5], [(0x88A8, 5), 6], [5, 6], [(0x9100, 5), 6, 7], [5] * 12, [5] * 13
    frames = [udp_frame(A, 1, B, 53, tags=tags) for tags in stacks]
    report = count(frames, "-e", "net=net 198.18.0.0/16", "-e", "long=greater 50")
    assert packets_by_flow(report) == {UDP_FLOW: 6}
    assert (line_of(report, "cli", "net")[0], line_of(report, "cli", "long")[0]) == (6, 5)
    report = count(frames, "--literal", "-e", "net=net 198.18.0.0/16")
    assert line_of(report, "cli", "net")[0] == 1 and packets_by_flow(report) == {UDP_FLOW: 6}


def test_flows_are_found_under_every_wrapping(count, tmp_path):
    datagram6 = ip(A6, B6, udp(1, 53))
    chains = [(0, bytes(6))], [(0, bytes(6)), (60, bytes(2046)), (43, bytes(22))]
    frames = [
        ethernet(pppoe(SYN, 0x21), 0x8864),
        ethernet(pppoe(datagram6, 0x57), 0x8864, tags=[5, 6]),
        ethernet(mpls(SYN, 1), 0x8847),
        ethernet(pppoe(mpls(SYN, 1), 0x281), 0x8864),
        ethernet(mpls(datagram6, 8), 0x8848, tags=[5]),
        ethernet(ipv4(A, B, tcp(40000, 80, "S"), options=b"\1" * 40), tags=[5, 6, 7]),
        ethernet(SYN[:2] + bytes(2) + SYN[4:] + bytes(3000)),
        *(ethernet(ipv6(A6, B6, udp(1, 53), extensions=chain)) for chain in chains),
    ]
    report = count(frames)
    assert packets_by_flow(report) == {SYN_FLOW: 5, UDP6_FLOW: 4}
    assert (total_of(report), flows_of(report)) == tshark_counts(tmp_path / "frames.pcap")


def test_the_payload_of_a_fragment_is_never_read_as_ports(count):
    datagram = udp(1, 53, b"\0\x50" * 1500).data
    frames = []
    for offset in range(0, len(datagram), 1400):
        piece, more = datagram[offset : offset + 1400], offset + 1400 < len(datagram)
        frames.append(ethernet(ipv4(A, B, piece, UDP, offset=offset, more=more)))
        header = struct.pack("!HI", offset | more, 7)
        frames.append(ethernet(ipv6(A6, B6, piece, UDP, extensions=[(44, header)])))
    report = count(frames)
    later = {(17, A, 0, B, 0): 2, (17, A6, 0, B6, 0): 2}
    assert packets_by_flow(report) == {UDP_FLOW: 1, UDP6_FLOW: 1} | later
    assert report["ip"]["bytes"] == sum(map(len, frames))
    assert {row["port"] for row in report["ports"]["udp"]} == {1, 53}


def test_broken_headers_count_in_the_total_and_the_sets_alone(count):
    def patched(at, value):
        return ethernet(SYN[:at] + value + SYN[at + len(value) :], 0x0800)

    broken = [
        patched(0, b"\x44"),
        patched(0, b"\x65"),
        patched(0, b"\x4f"),
        patched(2, b"\x05\xdc"),
        patched(2, b"\x00\x1e"),
        patched(32, b"\x10"),
        ethernet(SYN[:12]),
        ethernet(ip(A, B, b"\0\1\0", proto=UDP)),
        ethernet(ip(A6, B6, udp(1, 53))[:-1]),
        ethernet(ip(A6, B6, b"\x11\xff" + bytes(14), proto=0)),
        ethernet(b"\0", 0x8100),
        b"runt",
    ]
    sound = [icmp_frame(A, B, 8), arp_frame(A, B), ethernet(b"hello", 0x88B5)]
    report = count(broken + sound, "-e", "all=len > 0")
    assert report["total"]["malformed"] == len(broken)
    assert total_of(report) == line_of(report, "cli", "all") == (15, sum(map(len, broken + sound)))
    assert packets_by_flow(report) == {(1, A, 8, B, 0): 1} and report["ip"]["packets"] == 1


def test_a_short_snap_length_keeps_flows_and_wire_lengths(count):
    frames = [tcp_frame(a, 1, b, 2, payload=bytes(1000)) for a, b in ((A, B), (A6, B6))]
    report = count(frames, "-e", "big=greater 1000", snaplen=68)
    assert flows_of(report) == {(6, A, 1, B, 2): (1, 1054), (6, A6, 1, B6, 2): (1, 1074)}
    assert line_of(report, "cli", "big") == (2, 2128)


def test_no_count_wraps(count):
    """Within one second, so that it is the table's small counters that must not."""
    frame = tcp_frame(A, 40000, B, 80, "S")
    report = count([(0, frame, 65535)] * 70_000, config="topn_ip 1\ntopn_syn 1\n")
    assert flows_of(report) == {SYN_FLOW: (70_000, 70_000 * 65535)} and 70_000 * 65535 > 1 << 32
    assert report["syn"][0]["syns"] == 70_000 and report["exact"]


def test_irc_commands(count):
    payloads = {
        "join": [b"JOIN #a\r\n", b":n!u@h JOIN &b key"],
        "ping": [b"PING :x"],
        "pong": [b"PONG x", b":server PONG x"],
        "privmsg": [b"PRIVMSG #a :hi", b":" + b"n" * 120 + b" PRIVMSG #a :hi"],
        None: [b"JOIN a\r\n", b"JOIN #a", b"ping x", b"PINGS x", b"PASS PING x", b"a b PING x"],
    }
    frames = [tcp_frame(A6, 1, B6, 2, payload=p) for group in payloads.values() for p in group]
    frames.append(udp_frame(A, 1, B, 2, b"PING :x"))
    irc = count(frames, config="topn_irc 10\n")["irc"]
    assert irc == {command: len(group) for command, group in payloads.items() if command}


@pytest.mark.vm
@pytest.mark.kernel
def test_the_engines_agree_on_mangled_packets(weir, tmp_path, config_file):
    chance = random.Random(1)
    seeds = [ethernet(SYN), arp_frame(A, B), tcp_frame(A6, 1, B6, 2, payload=b":x JOIN #a\r\n")]
    seeds += [ethernet(mpls(SYN, 2), 0x8847, tags=[1, 2]), ethernet(pppoe(SYN, 0x21), 0x8864)]
    seeds += [ethernet(ipv6(A6, B6, icmp(1), extensions=[(0, bytes(6)), (44, bytes(6))]))]
    seeds += [wrap(frame) for wraps in TUNNELS.values() for wrap in wraps for frame in seeds[:3]]
    seeds += [wrap(SYN) for wraps in (TAGS.values(), *IP_TUNNELS.values()) for wrap in wraps]
    seeds += [TUNNELS["vxlan"][0](frame) for frame in seeds[-40:]]
    frames = []
    for _ in range(12_000):
        frame = bytearray(chance.choice(seeds))
        for _ in range(chance.randrange(4)):
            frame[chance.randrange(len(frame))] = chance.choice([0, 1, 6, 17, 44, 69, 129, 255])
        kept = chance.choice([len(frame), len(frame), chance.randrange(len(frame))])
        frames.append((0, bytes(frame[:kept]), chance.choice([kept, len(frame)])))
    config = (SOURCE / "examples/weir.conf").read_text()
    config += "\ndecap vxlan geneve gre erspan tzsp gtp ipip\ntopn_irc 1\nfixed_tcp3 80 2\n"
    config += "fixed_iprange1 198.18.0.0/16 198.19.0.0/16 a b\n"
    words = "-r", write_pcap(tmp_path / "a.pcap", frames), "-f", config_file(config), "--top", 9999
    user, kernel = (weir.report(*words, "--engine", engine) for engine in ("user", "kernel"))
    assert user == kernel
    assert user["total"]["malformed"] > 500 and user["flows"]["count"] > 500
