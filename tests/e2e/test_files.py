"""Capture files as they come: formats, link types, and damage."""

import gzip
import json
import os
import signal
import struct
import subprocess

import pytest

from harness import CAMPUS80, SOURCE, flows_of, line_of, run, traffic_file, wait_until, write_pcap
from harness.oracles import check_sets, rules_in, tshark_counts
from harness.packets import ethernet, ip, udp
from harness.pcap import START
from harness.program import parse_reports, total_of

V4, V6 = ip("198.18.0.1", "198.19.0.1", udp(1, 53)), ip("2001:db8::1", "2001:db8::2", udp(1, 53))
FRAMES = [ethernet(V4), ethernet(V6), ethernet(V4, size=1000)]

pytestmark = pytest.mark.sanitize


def test_a_public_capture_counts_as_in_tshark_and_libpcap(weir, engine, capture, config_file):
    config = config_file(CAMPUS80.read_text() + "\ntopn_ip 10\n")
    words = "-r", capture, "-f", config, "--literal", "--top", 100_000, "--engine", engine
    classic = config.with_name("classic.pcap")
    run("editcap", "-Fpcap", capture, classic, status=None)
    is_ethernet = classic.exists() and classic.read_bytes()[20:24] == struct.pack("I", 1)
    if engine == "kernel" and not is_ethernet:
        assert "only Ethernet" in weir.run("dump", *words, status=1).stderr
        return
    report = weir.report(*words)
    assert (total_of(report), flows_of(report)) == tshark_counts(capture)
    if is_ethernet:
        check_sets(report, rules_in(config), classic)


def test_a_dense_file_counts_as_in_libpcap(weir, tmp_path):
    """So many packets a second that the rules run in batches, on a thread of their own."""
    streams = "flows:packets=45000,flows=999,proto=mixed", "office:incidents=0"
    path = traffic_file(tmp_path / "a.pcap", "-d", "1500ms", *streams)
    config = SOURCE / "examples/campus-edge.conf"
    check_sets(weir.report("-r", path, "-f", config), rules_in(config), path)


def cooked(ethertype, packet_type=0):
    return struct.pack("!HHH8sH", packet_type, 1, 6, b"", ethertype)


def cooked2(ethertype, packet_type=0):
    return struct.pack("!HHIHBB8s", ethertype, 0, 1, 1, packet_type, 6, b"")


TAG = struct.pack("!HH", 5, 0x86DD)
LINK_TYPES = {
    "cooked": (113, cooked(0x0800), cooked(0x86DD)),
    "cooked with a tag": (113, cooked(0x0800), cooked(0x8100) + TAG),
    "cooked v2": (276, cooked2(0x0800), cooked2(0x86DD)),
    "cooked v2 with a tag": (276, cooked2(0x0800), cooked2(0x8100) + TAG),
    "raw": (101, b"", b""),
    "macOS loopback": (0, b"\2\0\0\0", b"\x1e\0\0\0"),
    "big-endian FreeBSD loopback": (0, b"\0\0\0\2", b"\0\0\0\x1c"),
    "OpenBSD loopback": (108, b"\0\0\0\2", b"\0\0\0\x18"),
    "PPP": (9, b"\xff\3\0\x21", b"\xff\3\0\x57"),
    "Cisco HDLC": (104, b"\x0f\0\x08\0", b"\x0f\0\x86\xdd"),
}


@pytest.mark.parametrize("name", LINK_TYPES)
def test_other_link_types_read_like_ethernet(weir, tmp_path, name):
    linktype, header4, header6 = LINK_TYPES[name]
    path = write_pcap(tmp_path / "a.pcap", [header4 + V4, header6 + V6], linktype)
    rules = "-e", "dns=udp port 53", "-e", "six=ip6", "-e", "mac=ether host 2:0:0:0:0:1"
    report = weir.report("-r", path, *rules)
    sizes = len(header4 + V4), len(header6 + V6)
    assert flows_of(report) == {
        (17, "198.18.0.1", 1, "198.19.0.1", 53): (1, sizes[0]),
        (17, "2001:db8::1", 1, "2001:db8::2", 53): (1, sizes[1]),
    }
    counts = [line_of(report, "cli", label) for label in ("dns", "six", "mac")]
    assert counts == [(2, sum(sizes)), (1, sizes[1]), (0, 0)]
    assert any("cli.mac" in warning for warning in report["warnings"])


@pytest.mark.parametrize(("linktype", "header"), [(113, cooked), (276, cooked2)])
def test_a_cooked_capture_knows_directions(weir, tmp_path, linktype, header):
    frames = [header(0x0800, packet_type) + V4 for packet_type in (0, 4, 4)]
    report = weir.report("-r", write_pcap(tmp_path / "a", frames, linktype), "-e", "out=outbound")
    assert line_of(report, "cli", "out")[0] == 2


@pytest.mark.parametrize(
    ("linktype", "named", "rule"),
    [(189, "USB_LINUX", "link[0] = 8"), (4000, "4000", "link[0] = 8")],
)
def test_an_undecodable_link_type_still_has_totals_and_rules(weir, tmp_path, linktype, named, rule):
    path = write_pcap(tmp_path / "a.pcap", [b"\x08" + bytes(39), b"\x80" + bytes(49)], linktype)
    report = weir.report("-r", path, "-e", f"x={rule}")
    assert total_of(report) == (2, 90) and line_of(report, "cli", "x") == (1, 40)
    assert any("cannot decode" in text and named in text for text in report["warnings"])


def block(order, kind, body, options=()):
    body += bytes(-len(body) % 4)
    for code, value in options:
        body += struct.pack(order + "HH", code, len(value)) + value + bytes(-len(value) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order, *interfaces):
    blocks = [block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(order, 1, struct.pack(order + "HHI", t, 0, 0), o) for t, o in interfaces]
    return b"".join(blocks)


def packet_block(order, interface, ticks, data, options=()):
    fields = interface, ticks >> 32, ticks & 0xFFFFFFFF, len(data), len(data)
    return block(order, 6, struct.pack(order + "5I", *fields) + data, options)


def test_pcapng_with_mixed_link_types_byte_orders_and_clocks(weir, tmp_path):
    path = tmp_path / "a.pcapng"
    path.write_bytes(
        section("<", (1, []), (101, [(9, b"\x09")]))
        + packet_block("<", 0, START * 10**6, FRAMES[0])
        + packet_block("<", 1, (START + 1) * 10**9, V6)
        + block("<", 0x80000001, b"a block of a kind that nobody knows")
        + block("<", 5, bytes(12), [(5, struct.pack("<Q", 17))])
        + section(">", (113, [(9, b"\x8a"), (14, struct.pack(">q", START))]))
        + packet_block(">", 0, 2560, cooked(0x0800) + V4)
        + block(">", 3, struct.pack(">I", 44) + cooked(0x0800) + V4)
    )
    report = weir.report("-r", path, "-e", "dns=port 53")
    assert (total_of(report), flows_of(report)) == tshark_counts(path)
    assert line_of(report, "cli", "dns") == (4, 178)
    assert (report["seconds"], report["total"]["dropped"]) == (2.5, 17)


def test_a_frame_check_sequence_is_no_part_of_the_length(weir, tmp_path):
    frame = FRAMES[2] + b"FCS!"
    write_pcap(tmp_path / "a", [frame], linktype=0x24000001)
    (tmp_path / "b").write_bytes(section("<", (1, [(13, b"\4")])) + packet_block("<", 0, 0, frame))
    assert [total_of(weir.report("-r", tmp_path / name)) for name in "ab"] == [(1, 1000)] * 2


def test_a_packets_own_direction_check_sequence_and_drops(weir, engine, tmp_path):
    def packet(data, flags, drops):
        options = [(2, struct.pack("<I", flags)), (4, struct.pack("<Q", drops))]
        return packet_block("<", 0, 0, data, options)

    packets = packet(FRAMES[0], 1, 3), packet(FRAMES[2] + b"FCS!", 2 | 4 << 5, 4)
    statistics = block("<", 5, bytes(12), [(5, struct.pack("<Q", 7))])
    for ending in b"", statistics:
        (tmp_path / "a").write_bytes(section("<", (1, [])) + b"".join(packets) + ending)
        report = weir.report("-r", tmp_path / "a", "-e", "outbound", "--engine", engine)
        assert total_of(report) == (2, 1042) and report["total"]["dropped"] == 7
        assert line_of(report, "cli", "outbound") == (1, 1000)


def test_every_form_of_one_capture_gives_one_report(weir, tmp_path):
    def report(path, **options):
        return weir.report("-r", path, **options) | {"sources": None, "interfaces": None}

    plain = write_pcap(tmp_path / "plain", FRAMES * 2000)
    data = plain.read_bytes()
    write_pcap(tmp_path / "swapped", FRAMES * 2000, order=">", nanoseconds=True)
    (tmp_path / "members").write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]))
    for kind in "pcapng", "modpcap":
        run("editcap", f"-F{kind}", plain, tmp_path / kind)
    expected = report(plain)
    assert total_of(expected) == (6000, 2000 * sum(map(len, FRAMES)))
    for name in "swapped", "members", "pcapng", "modpcap":
        assert report(tmp_path / name) == expected, name
    with subprocess.Popen(["gzip", "-c", tmp_path / "pcapng"], stdout=subprocess.PIPE) as pipe:
        assert report("-", stdin=pipe.stdout) == expected


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: data[:-7], "cut short after packet 2"),
        (lambda data: data[:-1010], "cut short after packet 2"),
        (lambda data: gzip.compress(data, 0)[:-30], "cut short after packet 2"),
        (lambda data: gzip.compress(data[:-1016])[:-8] + bytes(8), "incorrect data check"),
        (lambda data: data[:-1008] + b"\xff" * 1008, "damaged after packet 2"),
        (lambda data: data[:-1016] + bytes(4096), "damaged after packet 2"),
    ],
)
def test_a_cut_or_damaged_file_gives_the_report_so_far(weir, tmp_path, spoil, said):
    path = write_pcap(tmp_path / "a.pcap", FRAMES)
    path.write_bytes(spoil(path.read_bytes()))
    result = weir.run("dump", "--format=json", "-r", path)
    assert said in result.stderr and total_of(json.loads(result.stdout)) == (2, 104)


@pytest.mark.parametrize(("content", "said"), [(b"", "empty"), (b"text " * 9, "not a pcap")])
def test_what_is_no_capture_is_named(weir, tmp_path, content, said):
    (tmp_path / "a").write_bytes(content)
    assert said in weir.run("dump", "-r", tmp_path / "a", status=1).stderr
    assert said in weir.run("dump", "-r", tmp_path, status=1).stderr


def test_a_capture_without_packets_is_a_report_of_nothing(weir, tmp_path):
    assert total_of(weir.report("-r", write_pcap(tmp_path / "a.pcap", []))) == (0, 0)


def test_two_packets_fifty_days_apart_are_two_reports(weir, tmp_path):
    path = write_pcap(tmp_path / "a.pcap", [(0, FRAMES[0]), (50 * 86400, FRAMES[1])])
    assert [total_of(r) for r in weir.reports("-r", path, "--period", 1)] == [(1, 42), (1, 62)]


def test_time_that_runs_backwards_loses_nothing(weir, tmp_path):
    path = write_pcap(tmp_path / "a.pcap", [(t, FRAMES[0]) for t in (5, 9, 1, 9.5, 3, 12)])
    assert [r["total"]["packets"] for r in weir.reports("-r", path, "--period", 10)] == [5, 1]
    in_order = write_pcap(tmp_path / "b.pcap", [(t, FRAMES[0]) for t in (1, 12)])
    spans = [(r["start"], r["seconds"]) for r in (weir.report("-r", p) for p in (path, in_order))]
    assert spans[0] == spans[1]


def test_an_interrupt_reports_what_a_stalled_pipe_has_given(weir, tmp_path):
    data = write_pcap(tmp_path / "a.pcap", [(0, FRAMES[0]), (1, FRAMES[1])]).read_bytes()
    words = "dump", "--format=json", "-r-", "--period=1"
    dump = weir.start(*words, stdin=subprocess.PIPE, ready=None)
    with dump.popen.stdin as pipe:
        pipe.write(data)
        pipe.flush()
        wait_until(lambda: dump.stdout, "the first report")
        dump.stop(signal.SIGINT)
    assert [total_of(json.loads(line)) for line in dump.stdout.splitlines()] == [(1, 42), (1, 62)]


def test_a_file_needs_no_privilege(weir, open_path):
    assert total_of(weir.report("-r", write_pcap(open_path / "a", FRAMES), caps=[])) == (3, 1104)


def test_one_cpu_gives_the_same_reports_as_several(weir, tmp_path):
    streams = "office:load=400", "syn-flood:packets=30000"
    path = traffic_file(tmp_path / "office.pcap", "-d", "12s", "--snaplen", 128, *streams)
    words = weir.command("dump", "-r", path, "-a", 5, "--format", "json")
    alone = run("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *words).stdout
    assert len(parse_reports(alone)) >= 3
    assert run(*words).stdout == alone
