"""Nothing holds up the samples, or the exit: not a compile, a resolver, a pipe or a terminal."""

import contextlib
import fcntl
import os
import pty
import random
import resource
import select
import signal
import socket
import struct
import termios
from pathlib import Path

import pytest

from harness import line_of, parse_reports, wait_until, write_pcap
from harness.packets import udp_frame
from harness.program import events_of
from harness.sensor import Sensor, monlite_field
from harness.terminal import Terminal

FRAME = udp_frame("198.18.0.1", 4000, "198.19.0.1", 53, size=100)
SETS = 'bpf "ports" "dns" "port 53"\ntopn_ip 10\ntrigger "t" "ports.dns > 50 pps" after=0\n'
STOPPED = -signal.SIGTERM


def port_lists(lines):
    chance = random.Random(lines)
    lists = (" or ".join(map(str, chance.sample(range(100, 65536), 59))) for _ in range(lines))
    return "".join(f'bpf-next "l{i}" "port 53 or {ports}"\n' for i, ports in enumerate(lists))


def test_410_long_lists_compile(weir, config_file, tmp_path):
    """Whole, each takes libpcap so long that the harness would give up."""
    capture = write_pcap(tmp_path / "a.pcap", [FRAME, udp_frame("198.18.0.1", 7, "198.19.0.1", 9)])
    report = weir.report("-r", capture, "-f", config_file(SETS + port_lists(410)), timeout=45)
    assert {line["packets"] for line in report["sets"][0]["lines"]} == {1}


def test_seconds_are_judged_while_a_reload_is_under_way(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, SETS)
    sensor.config.unlink()
    os.mkfifo(sensor.config)  # So that the reload lasts for as long as the test likes.
    sensor.process.send_signal(signal.SIGHUP)
    with open(sensor.config, "w") as config:
        link.send([FRAME] * 200)
        assert sensor.captures(1)[0].count() == 200
        config.write(SETS + port_lists(41))
    sensor.process.wait_for("configuration reloaded")
    link.send([FRAME] * 3)
    report = sensor.counted(203)
    assert (line_of(report, "ports", "dns")[0], line_of(report, "ports", "l40")[0]) == (203, 3)


@pytest.fixture
def mute_resolver(link, open_path):
    """A name server that never answers, and a wrapper that makes a command ask it."""
    (open_path / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    (open_path / "nsswitch.conf").write_text("hosts: dns\n")
    mounts = (
        f"for f in resolv nsswitch; do mount --bind {open_path}/$f.conf /etc/$f.conf || exit; done"
    )
    with link.receiver.entered():
        server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with server:
        server.bind(("127.0.0.1", 53))
        server.settimeout(30)
        yield server, ("unshare", "--mount", "sh", "-c", mounts + '; exec "$@"', "sh")


def test_a_name_that_never_resolves_holds_up_no_sensor(weir, link, open_path, mute_resolver):
    server, wrapper = mute_resolver
    config = open_path / "weir.conf"
    config.write_text(SETS)
    words = "run", "-i", link.rx, "-f", config, "-o", open_path, "--socket", open_path / "socket"
    sensor = link.receiver.start(*wrapper, *weir.command(*words, ns=link.receiver))
    sensor.wait_for("listening on")
    config.write_text(SETS + 'bpf-next "far" "host far.example"\n')
    sensor.send_signal(signal.SIGHUP)
    assert b"far" in server.recv(512)
    link.send([FRAME] * 200)
    sensor.wait_for("saved 200 packets").stop(timeout=5)


def test_a_name_that_never_resolves_holds_up_no_view(weir, link, open_path, mute_resolver):
    server, wrapper = mute_resolver
    command = [*wrapper, *weir.command("top", "-i", link.rx, ns=link.receiver)]
    with contextlib.closing(Terminal(command, open_path / "top")) as view:
        view.expect("Alerts")
        view.press("e").type("host far.example").press("Enter")
        assert b"far" in server.recv(512)
        link.send([FRAME] * 3)
        view.expect("198.18.0.1")
        os.kill(view.pid, signal.SIGTERM)
        view.wait()


def status_field(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{name}:")[1].split()[0])


@pytest.mark.parametrize("spare", [0, 6])
@pytest.mark.parametrize("kind", ["descriptors", "VmSize", "VmData"])
def test_a_reload_that_runs_out_leaves_the_old_configuration(weir, link, open_path, kind, spare):
    sensor = Sensor(weir, link, open_path, SETS, "-a", 1)
    pid = sensor.process.pid
    limit, value = resource.RLIMIT_NOFILE, len(os.listdir(f"/proc/{pid}/fd")) - 2 + spare
    if kind != "descriptors":
        limit = resource.RLIMIT_AS if kind == "VmSize" else resource.RLIMIT_DATA
        value = (status_field(pid, kind) << 10) + (spare << 20)
    old = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (value, old[1]))
    sensor.reload(SETS + port_lists(2 if kind == "descriptors" else 200))
    assert "the old configuration stays" in sensor.process.stderr
    resource.prlimit(pid, limit, old)
    link.send([FRAME] * 3)
    assert len(sensor.counted(3)["sets"][0]["lines"]) == 1
    sensor.reload(SETS + port_lists(1))
    sensor.process.wait_for("configuration reloaded").stop()


@pytest.fixture
def full_pipe():
    """The reading and writing ends of a pipe that has no room."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096))
    yield reader, writer
    os.close(reader)
    os.close(writer)


def test_a_stalled_log_holds_up_neither_reports_nor_the_exit(weir, link, open_path, full_pipe):
    sensor = Sensor(weir, link, open_path, SETS, "-a", 1, stderr=full_pipe[1], ready=None)
    sensor.stores(1)
    link.send([FRAME] * 200)
    wait_until(lambda: events_of(sensor.stored(), "capture"), "the capture")
    sensor.process.stop(timeout=5)
    assert sum(report["total"]["packets"] for report in sensor.stored()) == 200


def test_a_pipe_that_nobody_opens_does_not_keep_a_sensor_alive(weir, link, open_path):
    os.mkfifo(open_path / "pipe")
    sensor = Sensor(weir, link, open_path, SETS, "-a", "365d", "-m", open_path / "pipe")
    link.send([FRAME] * 3)
    sensor.process.stop(status=STOPPED, timeout=5)
    assert monlite_field(sensor.out / "mon.lite", "pkts", 2) == "3"


def test_dump_samples_on_while_its_reader_pauses(weir, link, full_pipe):
    words = "dump", "-i", link.rx, "-a", 1, "-d", "1h", "--format", "json"
    dump = weir.start(*words, ns=link.receiver, stdout=full_pipe[1])
    link.traffic("--pace", "-d", "4s", "flows:packets=400,flows=10")
    dump.send_signal(signal.SIGTERM)
    text, running = b"", True
    while running:
        running = dump.running
        while select.select([full_pipe[0]], [], [], 0.1)[0]:
            text += os.read(full_pipe[0], 1 << 16)
    counts = [report["total"]["packets"] for report in parse_reports(text.decode().strip())]
    assert sum(counts) == 400 and max(counts) < 200


def test_dump_ends_although_nobody_reads(weir, link, full_pipe):
    dump = weir.start("dump", "-i", link.rx, "-d", "1h", ns=link.receiver, stdout=full_pipe[1])
    dump.stop(status=STOPPED, timeout=5)


def test_a_stalled_terminal_does_not_hold_up_the_exit(weir, link):
    master, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, 150, 0, 0))
    modes = termios.tcgetattr(terminal)
    options = {"stdin": terminal, "stdout": terminal, "env": os.environ | {"TERM": "xterm"}}
    view = weir.start("top", "-i", link.rx, ns=link.receiver, ready=None, **options)
    wait_until(lambda: b"Alerts" in os.read(master, 1 << 16), "the view")
    termios.tcflow(terminal, termios.TCOOFF)
    link.traffic("--pace", "-d", "2s", "flows:packets=200,flows=10")
    view.stop(status=STOPPED, timeout=5)
    assert termios.tcgetattr(terminal) == modes
    os.close(master)
    os.close(terminal)
