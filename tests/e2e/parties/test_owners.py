"""Processes, against what the processes say of themselves."""

import contextlib
import csv
import os
import signal
import sys

import pytest

from harness import WEIR, Process, parse_reports, run, wait_until
from harness.sensor import Sensor
from harness.terminal import Terminal

from .situations import client, port_of
from .stage import Stage

LISTS = "topn_conversations 1000\ntopn_ip 10\ntopn_syn 10\n"


@pytest.fixture
def watch(cgroup, config_file):
    """Call it with a link, for a block in which `weir dump --owners` runs; see Weir.dumping."""

    @contextlib.contextmanager
    def watching(link, *arguments, hooks=True):
        start = cgroup.watching(link.receiver) if hooks else link.receiver.command()
        words = "dump", "--owners", "--json", "-d", "1h", "--top", 1000, "-f", config_file(LISTS)
        with Process(*start, WEIR, *words, "-i", link.rx, *arguments) as process:
            yield process.wait_for("listening on")
            (process.report,) = parse_reports(process.stop().stdout)
        assert ("naming processes through" in process.stderr) == hooks, process.stderr

    return watching


@pytest.fixture
def run_inside(cgroup):
    def run_to_end(namespace, *words):
        with Process(*cgroup.running(), *namespace.command(*words)) as process:
            return process.wait(timeout=120)

    return run_to_end


@pytest.mark.vm
def test_the_right_process_is_named_and_never_a_wrong_one(namespaces, cgroup, open_path, watch):
    stage = Stage(namespaces, cgroup, open_path)
    with watch(stage.link) as dump:
        stage.play()
    verdicts = stage.judge(dump.report)
    assert len(verdicts) == 33
    assert {title: verdict for title, verdict in verdicts.items() if verdict != "right"} == {}

    # A process's sum is that of its conversations, handshake and all.
    port = port_of(client)
    (talk,) = [row for row in dump.report["conversations"] if row["sport"] == port]
    expected = stage.owner_of(port) | {"sent": talk["up"], "received": talk["down"]}
    assert expected in dump.report["processes"]


def test_polling_names_those_that_last_and_never_a_wrong_one(namespaces, cgroup, open_path, watch):
    stage = Stage(namespaces, cgroup, open_path)
    with watch(stage.link, hooks=False) as dump:
        # A poll that came just before a handover would find only the process that opened the
        # socket. So weir is paused until the handovers are done.
        os.kill(dump.pid, signal.SIGSTOP)
        try:
            stage.play_handovers()
        finally:
            os.kill(dump.pid, signal.SIGCONT)
        stage.play()
    assert "no cgroup2 is mounted" in dump.stderr
    verdicts = stage.judge(dump.report)
    assert [title for title, verdict in verdicts.items() if verdict == "wrong"] == []
    for title in "A TCP client", "A connected UDP socket", "IPv4, accepted on an IPv6 socket":
        assert verdicts[title] == "right"


def python(code):
    return sys.executable, "-c", "import socket, time\n" + code


def test_a_proxmox_guest_is_named_by_its_number(link, cgroup, watch):
    link.connect()
    guest = cgroup.path / "lxc/101/ns/system.slice/cron.service"
    guest.mkdir(parents=True)
    send = f"open('{guest}/cgroup.procs', 'w').write('0')\n"
    send += "socket.socket(type=2).sendto(b'log', ('192.0.2.1', 514))"
    with watch(link) as dump:
        run("nsenter", f"--net=/run/netns/{link.receiver.name}", *python(send))
    assert [row["unit"] for row in dump.report["processes"]] == ["lxc-101"]


def test_polling_finds_a_udp_socket_that_is_not_connected(link, watch):
    link.connect()
    listen = "s = socket.socket(socket.AF_INET6, 2); s.bind(('', 514)); print('up'); time.sleep(60)"
    server = link.receiver.start(*python(listen), env={"PYTHONUNBUFFERED": "1"}).wait_for("up")
    with watch(link, hooks=False) as dump:
        # On a host with many descriptors, the first survey ends only after the first sample.
        send = "s = socket.socket(type=2)\nfor _ in range(8):\n"
        send += "    s.sendto(b'log', ('192.0.2.2', 514)); time.sleep(0.3)"
        link.sender.run(*python(send))
    (row,) = dump.report["conversations"]
    assert row["process"]["pid"] == server.pid


OUTLIVE = """
import os, sys
s = socket.socket(type=2); s.connect(('192.0.2.1', 514))
if os.fork() == 0:
    print('forked', flush=True)
    while not os.path.exists(sys.argv[1]): time.sleep(0.05)
    for _ in range(25):
        try: s.send(b'log')
        except OSError: pass
        time.sleep(0.1)
    os._exit(0)
os.wait(); time.sleep(1.2); print('done', flush=True); time.sleep(60)"""


def test_polling_does_not_name_a_parent_that_outlives_the_sockets_user(link, watch, tmp_path):
    link.connect()
    parent = link.receiver.start(*python(OUTLIVE), tmp_path / "go").wait_for("forked")
    with watch(link, "udp", hooks=False) as dump:
        (tmp_path / "go").touch()
        parent.wait_for("done")
    (row,) = dump.report["conversations"]
    assert "process" not in row


@pytest.mark.parametrize("method", ["-sS", "-sT"])
def test_a_scanner_on_this_host_is_named(link, watch, run_inside, method):
    link.connect()
    with watch(link) as dump:
        scan = "nmap", "-n", "-Pn", "--send-ip", method, "-p", "1-400", link.sender_ip
        nmap = run_inside(link.receiver, *scan)
    for name in "suspects", "incidents":
        (row,) = dump.report[name]
        assert row["process"] == {"pid": nmap.pid, "name": "nmap"}
        assert row["evidence"].endswith(f"; by nmap[{nmap.pid}]")


def test_a_scanner_elsewhere_has_no_process(link, watch):
    link.connect()
    with watch(link) as dump:
        link.sender.run("nmap", "-n", "-Pn", "-sT", "-p", "1-400", link.receiver_ip)
    (row,) = dump.report["suspects"]
    assert "process" not in row and dump.report["processes"] == []


def test_a_flood_of_sockets_costs_no_count(link, watch, run_inside):
    link.connect()
    sockets = 100_000
    flood = f"""
for n in range({sockets}):
    with socket.socket(type=2) as s:
        s.sendto(b'x', ('192.0.2.1', 1 + n % 60000))"""
    with watch(link, "udp") as dump:
        sender = run_inside(link.receiver, *python(flood))
    assert dump.report["total"]["packets"] == sockets
    (row,) = dump.report["processes"]
    assert row["pid"] == sender.pid and 0 < row["sent"]["packets"] <= sockets
    assert row["sent"]["packets"] == sockets or any(
        "no process" in warning or "have none" in warning for warning in dump.report["warnings"]
    )


HOLD = """
import ctypes; ctypes.CDLL(None).prctl(15, b'=<b>\\x1b[2J\\xff,')
s = socket.socket(type=2); s.connect(('192.0.2.1', 9))
for _ in range(600):
    try: s.send(bytes(900))
    except OSError: pass
    time.sleep(0.1)"""
SHOWN = "=<b>\\x1b[2J\\xff,"


@pytest.mark.threads
def test_a_sensors_viewers_history_and_pages_have_the_process_as_text(weir, link, open_path):
    link.connect()
    sensor = Sensor(weir, link, open_path, LISTS + "owners\n", "-a", "1")
    sensor.reload(LISTS)
    holder = link.receiver.start(*python(HOLD))
    wait_until(lambda: "processes" not in sensor.counted(1), "the end of owners", interval=0.3)
    sensor.reload(LISTS + "owners\n")
    expected = {"pid": holder.pid, "name": SHOWN}

    def owners(report):
        return [{key: row[key] for key in expected} for row in report.get("processes", [])]

    wait_until(lambda: expected in owners(sensor.last()), "the process", interval=0.3)
    with contextlib.closing(
        Terminal(weir.command("top", "--socket", sensor.socket), open_path / "top", (120, 30))
    ) as view:
        view.expect(SHOWN)
        view.press("P").expect("Processes", SHOWN, str(holder.pid))
        view.press("Enter").expect("Conversations", "192.0.2.1:discard", without=["icmp"])
    sensor.stores(2)
    sensor.process.stop()

    summed = weir.report("-o", sensor.out, "--sum")
    assert owners(summed) == [expected]
    assert expected in [row.get("process") for row in summed["conversations"]]
    words = "dump", "-o", sensor.out, "--sum", "--format", "csv", "--list", "processes"
    assert next(csv.DictReader(weir.run(*words).stdout.splitlines()))["name"] == "'" + SHOWN
    weir.run("report", "-o", sensor.out)
    pages = "".join(page.read_text() for page in (sensor.out / "www").glob("*.html"))
    assert f"=&#60;b&#62;\\x1b[2J\\xff,[{holder.pid}]" in pages and "=<b>" not in pages


@pytest.mark.parametrize(
    ("words", "is_on"), [((), True), (("--no-owners",), False), (("--mirror",), False)]
)
def test_top_names_processes_unless_the_traffic_is_not_its_own(weir, link, open_path, words, is_on):
    if words != ("--mirror",):
        link.connect()
    command = weir.command("top", "-i", link.rx, *words, ns=link.receiver)
    with contextlib.closing(Terminal(command, open_path / "top")) as view:
        view.expect("live")
        view.press("P").expect("None in this" if is_on else "--owners")


@pytest.mark.parametrize("other", [("-r", "x.pcap"), ("-i", "lo", "--mirror")])
def test_owners_are_refused_where_there_are_none(weir, other):
    assert "this host's own" in weir.run("dump", "--owners", *other, status=2).stderr
