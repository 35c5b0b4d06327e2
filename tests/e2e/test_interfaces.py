"""Interfaces that are unusual, come and go, or may not be used."""

import fcntl
import json
import os
import struct
from pathlib import Path

import pytest

from harness import flows_of, line_of, wait_until
from harness.packets import ip, udp, udp_frame
from harness.program import total_of

FRAME = udp_frame("198.18.0.1", 1000, "198.19.0.1", 9, size=60)


@pytest.mark.vm
@pytest.mark.parametrize("hook", ["auto", "xdp-generic", "socket"])
def test_a_tun_device_has_rules_and_flows(weir, namespace, hook):
    tunsetiff, tun_without_header = 0x400454CA, 0x1001
    with namespace.entered(), open("/dev/net/tun", "r+b", buffering=0) as tun:
        fcntl.ioctl(tun, tunsetiff, struct.pack("16sH22x", b"tun0", tun_without_header))
        namespace.ip(
            "link set tun0 up",
            "route add local 198.18.0.0/15 dev lo",
            "route add local 2001:db8::/32 dev lo",
        )
        rules = "-e", "dns=udp port 53", "-e", "short=len = 28", "-e", "six=ip6"
        words = "dump", "--format=json", "-d1h", "-i", "tun0", "--hook", hook, *rules
        dump = weir.start(*words, ns=namespace)
        tun.write(ip("198.18.0.1", "198.19.0.1", udp(1000, 53)))
        tun.write(ip("2001:db8::1", "2001:db8::2", udp(1000, 53)))
        report = json.loads(dump.stop().stdout)
    assert flows_of(report) == {
        (17, "198.18.0.1", 1000, "198.19.0.1", 53): (1, 28),
        (17, "2001:db8::1", 1000, "2001:db8::2", 53): (1, 48),
    }
    counts = [line_of(report, "cli", label) for label in ("dns", "short", "six")]
    assert counts == [(2, 76), (1, 28), (1, 48)]


def is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()[0] == "S"


@pytest.mark.vm
@pytest.mark.parametrize("hook", ["xdp", "socket"])
def test_counting_resumes_on_an_interface_that_is_made_again(weir, link, hook):
    with weir.dumping(link, "--hook", hook, "--period", 1) as dump:
        link.send([FRAME] * 2)
        link.delete()
        dump.wait_for("rx0 is gone")
        wait_until(lambda: all(is_asleep(dump.pid) for _ in range(200)), "weir to sleep")
        link.create()
        dump.wait_for("rx0 is back")
        link.send([FRAME] * 3)
        assert link.receiver.interface("rx0")["promiscuity"] == 1
    assert sum(report["total"]["packets"] for report in dump.reports) == 5


@pytest.mark.parametrize("hook", ["xdp", "tc", "socket"])
def test_counting_outlasts_going_down(weir, link, hook):
    with weir.dumping(link, "--hook", hook, "--period", 1) as dump:
        link.receiver.ip("link set rx0 down")
        dump.wait_for("rx0 is down")
        link.receiver.ip("link set rx0 up")
        link.wait_until_up()
        dump.wait_for("rx0 is up")
        link.send([FRAME] * 3)
    assert sum(report["total"]["packets"] for report in dump.reports) == 3


def test_another_tc_filter_is_left_working(weir, link):
    def tc(*words):
        return link.receiver.run("tc", *words).stdout

    tc("qdisc", "add", "dev", "rx0", "clsact")
    discard_all = "bpf", "da", "bytecode", "1,6 0 0 2"
    tc("filter", "add", "dev", "rx0", "ingress", *discard_all)
    with weir.dumping(link, "--hook", "tc") as dump:
        link.send([FRAME] * 3)
    queues = json.loads(tc("-j", "-s", "qdisc", "show", "dev", "rx0"))
    assert total_of(dump.report) == (3, 180)
    assert [queue["drops"] for queue in queues if queue["kind"] == "clsact"] == [3]


def test_without_a_source_it_takes_the_default_route_and_is_not_promiscuous(weir, link):
    assert "rx0" in weir.run("dump", "udp", ns=link.receiver, status=1).stderr
    link.connect().receiver.ip(f"route add default via {link.sender_ip}")
    dump = weir.start("dump", "-d1h", "udp", ns=link.receiver)
    assert "listening on rx0" in dump.stderr
    assert link.receiver.interface("rx0")["promiscuity"] == 0


def test_a_missing_interface_lists_those_present(weir, link):
    assert "lo, rx0" in weir.run("dump", "-i", "eth7", ns=link.receiver, status=1).stderr


def test_an_interface_named_twice_is_refused(weir, link):
    link.receiver.ip("link property add dev rx0 altname uplink")
    result = weir.run("dump", "-i", "rx0", "-i", "uplink", ns=link.receiver, status=2)
    assert "counted twice" in result.stderr


@pytest.mark.vm
def test_missing_privilege_is_named(weir, link):
    def complaint(*caps):
        return weir.run("dump", "-i", "rx0", ns=link.receiver, caps=caps, status=1).stderr

    assert "lacks CAP_BPF CAP_PERFMON CAP_NET_ADMIN." in complaint()
    assert "lacks CAP_PERFMON." in complaint("bpf", "net_admin", "net_raw")
    assert "CAP_NET_RAW" in complaint("bpf", "net_admin", "perfmon")
    with weir.dumping(link, caps=["bpf", "net_admin", "perfmon", "net_raw"]) as dump:
        link.send(FRAME)
    assert total_of(dump.report) == (1, 60)


def test_kernel_memory_stays_within_its_limit(weir, link, config_file):
    def locked(limit):
        config = config_file(f'topn_ip 10\nkernel_memory {limit}\ntrigger "t" "total > 1 pps"\n')
        sensor = weir.start(
            *("run", "-i", "rx0", "-f", config, "-o", config.parent / limit),
            *("--socket", config.parent / "socket"),
            ns=link.receiver,
        )
        maps = {}
        for entry in os.scandir(f"/proc/{sensor.pid}/fdinfo"):
            fields = dict(line.split()[:2] for line in open(entry.path) if line.split()[1:])
            maps[fields.get("map_id:")] = int(fields.get("memlock:", 0))
        sensor.stop()
        return sum(maps.values())

    assert locked("40MiB") <= 40 << 20 < locked("256MiB") <= 256 << 20
