"""Interfaces that are unusual, come and go, or may not be used."""

import contextlib
import fcntl
import json
import os
import signal
import struct
from pathlib import Path

import pytest

from harness import IN_VM, TRAFFIC, WEIR, Namespace, flows_of, line_of, wait_until
from harness.environment import HOOKS
from harness.packets import ip, udp, udp_frame
from harness.program import total_of
from harness.sensor import Sensor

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


@pytest.mark.vm
@pytest.mark.parametrize("hook", HOOKS)
def test_counting_resumes_on_an_interface_that_was_away_unseen(weir, link, open_path, hook):
    sensor = Sensor(weir, link, open_path, "", "--hook", hook)
    index = link.receiver.interface("rx0")["ifindex"]
    link.sender.ip("link set tx0 down")
    sensor.process.send_signal(signal.SIGSTOP)
    sensor.config.write_text("fixed_size\n")  # So that the reload has programs to replace.
    sensor.process.send_signal(signal.SIGHUP)
    with contextlib.closing(Namespace()) as elsewhere:
        link.receiver.ip(f"link set rx0 netns {elsewhere.name}")
        elsewhere.ip(f"link set rx0 netns {link.receiver.name}")
    link.receiver.ip("link set rx0 up")
    link.sender.ip("link set tx0 up")
    link.wait_until_up()
    assert link.receiver.interface("rx0")["ifindex"] == index
    sensor.process.send_signal(signal.SIGCONT)
    sensor.process.wait_for("reloaded").wait_for("rx0 is back")
    assert link.receiver.interface("rx0")["promiscuity"] == 1
    link.send([FRAME] * 3)
    link.send_back([FRAME] * 2)
    assert total_of(sensor.counted(5)) == (5, 300)


def test_so_it_does_on_one_that_is_made_again_with_its_index(weir, link):
    index = link.receiver.interface("rx0")["ifindex"]
    with weir.dumping(link, "--hook", "xdp", "--direction", "in", "-p", "--period", 1) as dump:
        dump.send_signal(signal.SIGSTOP)
        link.delete()
        link.receiver.ip(
            f"link add rx0 index {index} type veth peer name tx0 netns {link.sender.name}",
            "link set rx0 up",
        )
        link.sender.ip("link set tx0 up")
        link.wait_until_up()
        dump.send_signal(signal.SIGCONT)
        dump.wait_for("rx0 is back")
        link.send([FRAME] * 3)
    assert sum(report["total"]["packets"] for report in dump.reports) == 3


DROP = "dump", "-i", "rx0", "-d1ms", "--mirror", "--drop"
# Not every kernel that runs these tests has VLAN devices, but Debian's have.
UPPERS = ["macvlan", *["vlan id 7"] * IN_VM]


@pytest.mark.vm
@pytest.mark.parametrize("kind", UPPERS)
def test_a_device_with_addresses_above_it_is_no_sensors_port(weir, link, kind):
    link.receiver.ip(f"link add link rx0 name upper type {kind}")
    weir.run(*DROP, ns=link.receiver)
    link.receiver.ip(f"address add {link.receiver_ip}/24 dev upper")
    refusal = weir.run(*DROP, ns=link.receiver, status=2).stderr
    assert "would cut off rx0, which has upper above it, with a routable address" in refusal
    assert "(xdp" not in weir.run(*DROP[:4], ns=link.receiver).stderr


@pytest.mark.vm
def test_nor_is_one_that_carries_a_container(weir, link, namespace):
    link.sender.ip(
        "link add link tx0 name other type macvlan", f"link set other netns {namespace.name}"
    )
    weir.run(*DROP, ns=link.receiver)
    link.receiver.ip(
        "link add link rx0 name eth0 type macvlan", f"link set eth0 netns {namespace.name}"
    )
    assert (
        "eth0 above it, in another namespace" in weir.run(*DROP, ns=link.receiver, status=2).stderr
    )


def test_nor_one_whose_container_this_namespace_has_never_heard_of(weir, link, namespace):
    link.receiver.ip(f"link add link rx0 name eth0 netns {namespace.name} type macvlan")
    namespace.ip("link set eth0 up")
    assert "would cut off rx0" in weir.run(*DROP, ns=link.receiver, status=2).stderr


def test_dropping_ends_when_the_host_begins_to_use_the_port(weir, link):
    with weir.dumping(link, "--mirror", "--drop", "--period", 1) as dump:
        link.connect()
        dump.wait_for("rx0 is not counted: --drop would cut off rx0")
        link.sender.run("ping", "-n", "-c", 1, link.receiver_ip)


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


MAP_FIELDS = "memlock", "value_size", "max_entries"


def maps_of(pid):
    """What the kernel says of each map that the process holds."""
    maps = {}
    for entry in os.scandir(f"/proc/{pid}/fdinfo"):
        with contextlib.suppress(FileNotFoundError):
            fields = dict(line.split()[:2] for line in open(entry.path) if line.split()[1:])
            if "map_id:" in fields:
                maps[fields["map_id:"]] = {name: int(fields[name + ":"]) for name in MAP_FIELDS}
    return list(maps.values())


def test_kernel_memory_stays_within_its_limit(weir, link, open_path):
    def locked(limit):
        config = f'topn_ip 10\nkernel_memory {limit}\ntrigger "t" "total > 1 pps"\n'
        sensor = Sensor(weir, link, open_path, config).process
        maps = maps_of(sensor.pid)
        sensor.stop()
        return sum(map["memlock"] for map in maps)

    assert locked("40MiB") <= 40 << 20 < locked("256MiB") <= 256 << 20


@pytest.mark.vm
@pytest.mark.parametrize("limits", ["max_flows 1\nrecorder_packets 1", "kernel_memory 26MiB"])
def test_the_smallest_tables_load_and_count(weir, link, open_path, limits):
    config = f'topn_ip 10\n{limits}\ntrigger "t" "total > 1 Gbit/s"\n'
    sensor = Sensor(weir, link, open_path, config)
    link.sender.run(TRAFFIC, "-i", "tx0", "flows:packets=80,flows=1,proto=udp")
    assert [row["packets"] for row in sensor.counted(80)["flows"]["top"]] == [80]


def start_with_cpus(link, folder, lists, *words):
    """Starts weir where sysfs gives these lists of CPUs."""
    script = ""
    for name, cpus in lists.items():
        (folder / name).write_text(cpus + "\n")
        script += f"mount --bind {folder / name} /sys/devices/system/cpu/{name} && "
    return link.receiver.start("sh", "-c", script + 'exec "$@"', "sh", WEIR, *words).wait_for(
        "listening on"
    )


@pytest.mark.parametrize(("cpus", "flows"), [(1, "max_flows 600000"), (512, "")])
def test_the_default_memory_does_for_many_flows_or_cpus(link, open_path, config_file, cpus, flows):
    words = "dump", "-d1h", "-i", "rx0", "-f", config_file(f"topn_ip 10\n{flows}\n")
    count = max(cpus, os.cpu_count())
    lists = dict.fromkeys(["possible", "present"], f"0-{count - 1}")
    dump = start_with_cpus(link, open_path, lists, *words)
    assert sum(map["memlock"] for map in maps_of(dump.pid)) <= 288 << 20
    dump.stop()


@pytest.mark.parametrize("possible", [128, 240])
def test_cpus_that_are_only_possible_shrink_no_table(link, open_path, config_file, possible):
    def large_tables(cpus):
        config = config_file('topn_ip 10\ntrigger "t" "total > 1 pps"\n')
        words = "run", "-i", "rx0", "-f", config, "-o", open_path, "--socket", open_path / "socket"
        lists = {"possible": f"0-{cpus - 1}", "present": "0-1"}
        sensor = start_with_cpus(link, open_path, lists, *words)
        maps = maps_of(sensor.pid)
        sensor.stop()
        return sorted((m["value_size"], m["max_entries"]) for m in maps if m["max_entries"] > 1000)

    assert large_tables(possible) == large_tables(2) != []


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a second CPU")
def test_a_cpu_that_is_added_later_loses_no_packet(link, open_path):
    words = "dump", "--format=json", "-d1h", "-i", "rx0", "-e", "all=udp"
    dump = start_with_cpus(link, open_path, {"present": "0"}, *words)
    late = max(os.sched_getaffinity(0))
    link.sender.run(
        "taskset", "-c", late, TRAFFIC, "-i", "tx0", "flows:packets=80,flows=8,proto=udp"
    )
    report = json.loads(dump.stop().stdout)
    assert total_of(report) == line_of(report, "cli", "all") == (80, 4800)
    assert (report["exact"], report["flows"]["unattributed"]["packets"]) == (False, 80)
    assert "a CPU was added" in dump.stderr
