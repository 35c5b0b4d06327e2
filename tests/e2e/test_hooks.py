"""Counting live, through every hook, against libpcap and the generator's stated pattern."""

import json
import os
import re
import signal
import socket
import subprocess
import threading

import pytest

from harness import (
    BUILD,
    CAMPUS80,
    Link,
    flows_of,
    line_of,
    scaled,
    traffic_file,
    wait_until,
)
from harness.environment import HAS_TCX, HOOKS
from harness.oracles import check_sets, rules_in
from harness.packets import RECEIVER_MAC, SENDER_MAC, tcp_frame, udp_frame
from harness.program import total_of

SKB_HOOKS = [hook for hook in HOOKS if not hook.startswith("xdp")]
FRAME = udp_frame("198.18.0.1", 1000, "198.19.0.1", 9, size=60)
REPLY = udp_frame("198.19.0.1", 9, "198.18.0.1", 1000, size=100)
PORTS = [80, 443, 22, 25, 3306, 53, 123, 9]
FLOWS = scaled(50_000, 2000)

pytestmark = pytest.mark.vm


@pytest.fixture(scope="module")
def one_round(tmp_path_factory):
    """A packet of each flow. All hooks share the file, so that libpcap reads it only once."""
    path = tmp_path_factory.mktemp("round") / "a.pcap"
    return traffic_file(path, f"flows:packets={FLOWS},flows={FLOWS},proto=mixed")


def expected_flows(flows, packets):
    def key(f):
        source = f"198.18.{f % 65536 // 256}.{f % 256}"
        return 6 if f % 8 < 5 else 17, source, 10000, f"198.19.0.{1 + f % 250}", PORTS[f % 8]

    return {key(f): (packets // flows, 60 * packets // flows) for f in range(flows)}


@pytest.mark.parametrize("hook", HOOKS)
def test_two_million_small_frames_are_counted_exactly(weir, link, config_file, one_round, hook):
    flows, packets = FLOWS, scaled(2_000_000, 6000)
    config = config_file(CAMPUS80.read_text() + "\ntopn_ip 10\n")
    link.disown_frames()
    with weir.dumping(link, "--hook", hook, "-f", config, "--top", 100_000) as dump:
        link.traffic(f"flows:packets={packets},flows={flows},proto=mixed", timeout=300)

    assert f"listening on rx0 ({hook})" in dump.stderr
    assert dump.report["exact"] and total_of(dump.report) == (packets, 60 * packets)
    assert flows_of(dump.report) == expected_flows(flows, packets)
    check_sets(dump.report, rules_in(config), one_round, times=packets // flows)


@pytest.mark.parametrize("hook", HOOKS)
def test_both_directions_are_counted_and_told_apart(weir, link, hook):
    with weir.dumping(link, "--hook", hook, "-e", "in=inbound", "-e", "out=outbound") as dump:
        link.send([FRAME] * 3)
        link.send_back([REPLY] * 2)
    assert total_of(dump.report) == (5, 380)
    assert (line_of(dump.report, "cli", "in"), line_of(dump.report, "cli", "out")) == (
        (3, 180),
        (2, 200),
    )


@pytest.mark.parametrize("hook", ["auto", "socket"])
@pytest.mark.parametrize(("direction", "total"), [("in", (3, 180)), ("out", (2, 200))])
def test_one_direction(weir, link, hook, direction, total):
    with weir.dumping(link, "--hook", hook, "--direction", direction) as dump:
        link.send([FRAME] * 3)
        link.send_back([REPLY] * 2)
    assert total_of(dump.report) == total


def test_swaps_lose_nothing_while_two_senders_overflow_a_small_table(weir, link, config_file):
    """3000 flows in 4096 slots collide, so every table is in use on both CPUs at each swap."""
    config = config_file("topn_ip 10\nmax_flows 3000\n")
    packets = scaled(300_000, 9000)
    stream = "--pace", "-d", "2500ms", f"flows:packets={packets},flows=3000,proto=mixed"
    with weir.dumping(link, "-f", config, "--top", 5000) as dump:
        for sender in [link.start_traffic(*stream) for _ in range(2)]:
            sender.wait()
        link.send([])
    assert dump.report["exact"]
    assert flows_of(dump.report) == expected_flows(3000, 2 * packets)


def test_past_max_flows_totals_stay_exact_and_nothing_vanishes(weir, link, config_file):
    packets = scaled(100_000, 20_000)
    with weir.dumping(link, "-f", config_file("topn_ip 10\nmax_flows 256\n")) as dump:
        link.traffic(f"new-flows:packets={packets}")
    flows = dump.report["flows"]
    assert not dump.report["exact"] and total_of(dump.report) == (packets, 60 * packets)
    for unit in "packets", "bytes":
        parts = [*flows["top"], flows["rest"], flows["unattributed"]]
        assert sum(part[unit] for part in parts) == dump.report["ip"][unit]


def test_several_interfaces_are_summed(weir, link):
    second = Link(link.sender, link.receiver, "tx1", "rx1")
    with weir.dumping(link, "-i", "rx1") as dump:
        link.send([FRAME] * 3)
        second.send([FRAME] * 4)
    assert dump.report["sources"] == ["rx0", "rx1"]
    assert list(flows_of(dump.report).values()) == [(7, 420)]


def test_the_trailing_expression_selects(weir, link):
    with weir.dumping(link, "udp", "port", "9") as dump:
        link.send([FRAME, tcp_frame("198.18.0.1", 1000, "198.19.0.1", 9), FRAME])
    assert total_of(dump.report) == (2, 120) and len(flows_of(dump.report)) == 1


@pytest.mark.parametrize("hook", HOOKS)
def test_tags_are_seen_through_and_count(weir, link, hook):
    """Past XDP the kernel holds the outer tag as metadata."""
    tagged = udp_frame("198.18.0.1", 1000, "198.19.0.1", 9, tags=[2 << 13 | 100], size=64)
    double = udp_frame("198.18.0.1", 1000, "198.19.0.1", 9, tags=[(0x88A8, 7), 100], size=68)
    rules = "-e", "net=net 198.18.0.0/16", "-e", "tag=vlan 100", "-e", "two=vlan 7 and vlan 100"
    with weir.dumping(link, "--hook", hook, *rules) as dump:
        link.send([FRAME, tagged, double])
    counts = [line_of(dump.report, "cli", label) for label in ("net", "tag", "two")]
    assert counts == [(3, 192), (1, 64), (1, 68)]
    assert list(flows_of(dump.report).values()) == [(3, 192)]


@pytest.mark.parametrize("stripped", ["on", "off"])
def test_a_vlan_rule_is_warned_of_tag_stripping(weir, link, stripped):
    link.receiver.run("ethtool", "-K", "rx0", "rxvlan", stripped)
    with weir.dumping(link, "--hook", "xdp", "-e", "tag=vlan 100") as dump:
        pass
    assert ("ethtool -K rx0 rxvlan off" in dump.stderr) == (stripped == "on")


@pytest.mark.parametrize("hook", HOOKS)
def test_jumbo_frames_count_whole_and_rules_reach_their_end(weir, namespaces, hook):
    link = Link(namespaces(), namespaces(), mtu=9000)
    frames = [
        udp_frame("198.18.0.1", 1, "198.19.0.1", 9, bytes(8971) + end) for end in (b"a", b"z")
    ]
    with weir.dumping(link, "--hook", hook, "-e", "z=ether[9013] = 122") as dump:
        link.send(frames)
    assert total_of(dump.report) == (2, 18028) and line_of(dump.report, "cli", "z") == (1, 9014)


def transfer(server_side, client_side, address, size):
    """Sends `size` bytes over TCP; returns the segments that the client says it put on the wire,
    and the payload bytes in them."""
    with server_side.entered():
        server = socket.create_server((address, 5001))
    with client_side.entered():
        client = socket.create_connection((address, 5001))
    with server, client, server.accept()[0] as accepted:
        sending = threading.Thread(target=client.sendall, args=[bytes(size)])
        sending.start()
        while size:
            size -= len(accepted.recv(1 << 20))
        sending.join()
        accepted.send(b"!")
        client.recv(1)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)

    def field(offset, width):
        return int.from_bytes(info[offset : offset + width], "little")

    return field(156, 4), field(200, 8)  # tcpi_data_segs_out, tcpi_bytes_sent


DATA = "-e", "data=tcp dst port 5001 and ip[2:2] > 52 and tcp[tcpflags] & tcp-syn = 0"
HEADERS = 14 + 20 + 32


@pytest.mark.parametrize("hook", SKB_HOOKS)
@pytest.mark.parametrize("outbound", [False, True])
def test_super_packets_count_as_on_the_wire(weir, link, hook, outbound):
    link.connect().receiver.run("ethtool", "-K", "rx0", "gro", "on")
    ends = (link.sender, link.receiver, link.sender_ip)
    if not outbound:
        ends = (link.receiver, link.sender, link.receiver_ip)
    with weir.dumping(link, "--hook", hook, *DATA) as dump:
        segments, payload = transfer(*ends, 3_000_000)
    assert line_of(dump.report, "cli", "data") == (segments, payload + HEADERS * segments)
    device = link.receiver.interface("rx0")["stats64"]["tx" if outbound else "rx"]
    assert device["packets"] < segments / 2, "the test saw no offload"


def test_super_packets_in_a_tunnel_repeat_its_headers(weir, link, config_file):
    link.connect()
    for side, remote, host in (
        (link.sender, link.receiver_ip, 1),
        (link.receiver, link.sender_ip, 2),
    ):
        side.ip(
            f"link add vx type vxlan id 7 remote {remote} dstport 4789",
            f"address add 203.0.113.{host}/24 dev vx",
            "link set vx mtu 1450 up",
        )
    outer = "-e", f"data=src host {link.sender_ip} and udp[4:2] > 82 and udp[63] & tcp-syn = 0"
    with weir.dumping(link, *outer) as whole:
        with weir.dumping(link, "-f", config_file("decap vxlan\n"), *DATA) as inner:
            segments, payload = transfer(link.receiver, link.sender, "203.0.113.2", 1398 * 2000)
    assert line_of(inner.report, "cli", "data") == (segments, payload + HEADERS * segments)
    assert line_of(whole.report, "cli", "data") == (segments, payload + (HEADERS + 50) * segments)


def test_a_mirror_on_a_bridge_counts_what_its_port_has_merged(weir, link):
    link.connect().receiver.ip(
        "address flush dev rx0",
        f"link add br0 address {RECEIVER_MAC} type bridge mcast_snooping 0",
        "link set rx0 master br0",
        f"address add {link.receiver_ip}/24 dev br0",
        "link set br0 up",
        f"neigh replace {link.sender_ip} lladdr {SENDER_MAC} dev br0",
    )
    words = "dump", "--format=json", "-d1h", "-i", "br0", *DATA
    dump = weir.start(*words, "--mirror", ns=link.receiver)
    segments, payload = transfer(link.receiver, link.sender, link.receiver_ip, 3_000_000)
    report = json.loads(dump.stop().stdout)
    assert line_of(report, "cli", "data") == (segments, payload + HEADERS * segments)
    assert link.receiver.interface("br0")["stats64"]["rx"]["packets"] < segments / 2
    generic = weir.start(*words, "--hook", "xdp-generic", ns=link.receiver)
    assert "turn gro off there" in generic.stop().stderr


@pytest.mark.parametrize("hook", ["auto", *SKB_HOOKS])
def test_the_hosts_own_broadcasts_count_once(weir, link, hook):
    with link.connect().receiver.entered():
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    with sender, weir.dumping(link, "--hook", hook) as dump:
        for _ in range(100):
            sender.sendto(b"all", ("192.0.2.255", 9))
        link.send([])
    assert dump.report["total"]["packets"] == 100


@pytest.mark.parametrize("words", [[], ["--direction", "out"], ["--hook", "xdp"]], ids=str)
def test_what_a_shaper_drops_is_not_counted(weir, link, words):
    shaper = "tbf rate 8bit burst 3050 limit 100".split()
    link.connect().receiver.run("tc", "qdisc", "add", "dev", "rx0", "root", *shaper)
    with link.receiver.entered():
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with sender, weir.dumping(link, *words, "udp") as dump:
        for _ in range(1000):
            sender.sendto(bytes(58), (link.sender_ip, 9))
    assert dump.report["total"]["packets"] == 30
    assert link.sender.interface("tx0")["stats64"]["rx"]["packets"] == 30


def test_loopback_counts_each_packet_once(weir, namespace):
    dump = weir.start("dump", "--format=json", "-d1h", "-i", "lo", *DATA, ns=namespace)
    segments, payload = transfer(namespace, namespace, "127.0.0.1", 3_000_000)
    report = json.loads(dump.stop().stdout)
    assert line_of(report, "cli", "data") == (segments, payload + HEADERS * segments)


def test_auto_keeps_xdp_for_sensor_ports(weir, link):
    def chosen(*arguments):
        with weir.dumping(link, *arguments) as dump:
            pass
        return dump.stderr.split("(")[1].split(")")[0]

    assert chosen() == "xdp"
    link.connect()
    assert chosen() == ("tc" if HAS_TCX else "socket")
    assert chosen("--mirror") == "xdp"


def test_a_named_hook_never_falls_back(weir, namespace):
    result = weir.run("dump", "-i", "lo", "--hook", "xdp", ns=namespace, status=1)
    assert "no native XDP" in result.stderr
    result = weir.run("dump", "-i", "lo", "--hook", "tc", "-d1ms", ns=namespace, status=None)
    assert ("lacks tc links" in result.stderr) == (result.returncode == 1) == (not HAS_TCX)


@pytest.mark.parametrize("drop", [False, True])
def test_packets_pass_unchanged_unless_dropped(weir, link, drop):
    with link.receiver.entered():
        listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x0800))
    with listener:
        with weir.dumping(link, "--mirror", *["--drop"] * drop) as dump:
            link.send(FRAME)
        last = FRAME + b"after weir has gone"
        link.send(last)
        listener.settimeout(30)
        assert listener.recv(100) == (last if drop else FRAME)
    assert total_of(dump.report) == (1, 60)


def test_drop_is_refused_where_it_would_cut_the_host_off(weir, link):
    link.connect()
    result = weir.run("dump", "-i", "rx0", "--mirror", "--drop", ns=link.receiver, status=2)
    assert "routable address" in result.stderr


def programs_held_by(pid):
    lines = [line for fd in os.scandir(f"/proc/{pid}/fdinfo") for line in open(fd.path)]
    return {line.split()[1] for line in lines if line.startswith("prog_id")}


def is_loaded(program):
    # The build's, since the one on Ubuntu's path may be a wrapper that refuses to run.
    bpftool = re.search("WEIR_BPFTOOL:.*=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
    return subprocess.run([bpftool, "prog", "show", "id", program], capture_output=True).stdout


@pytest.mark.parametrize("hook", HOOKS)
def test_kill_9_leaves_nothing_behind(weir, link, hook):
    dump = weir.start("dump", "-d1h", "-i", "rx0", "--hook", hook, ns=link.receiver)
    programs = programs_held_by(dump.pid)
    assert programs and all(map(is_loaded, programs))
    assert link.receiver.interface("rx0")["promiscuity"] == 1
    dump.stop(signal.SIGKILL, status=-signal.SIGKILL)

    wait_until(lambda: not any(map(is_loaded, programs)), "the programs to go")
    device = link.receiver.interface("rx0")
    assert device["promiscuity"] == 0 and "xdp" not in device
    with weir.dumping(link, "--hook", hook) as again:
        link.send(FRAME)
    assert total_of(again.report) == (1, 60)


def test_another_xdp_program_is_left_working(weir, link):
    with weir.dumping(link, "--hook", "xdp") as first, weir.dumping(link, "--mirror") as second:
        link.send([FRAME] * 3)
    assert "another XDP program is attached" in second.stderr
    assert total_of(first.report) == total_of(second.report) == (3, 180)
