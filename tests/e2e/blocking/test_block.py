"""What `block floods` promises whatever the flood: exact counts, and no rule that outlives weir."""

import re
import signal
import time
import urllib.request

import pytest

from harness import wait_until, write_pcap
from harness.packets import udp_frame
from harness.program import events_of
from harness.sensor import Sensor
from harness.site import Page
from verdicts.checks import nft_counts

TARGET, OTHER_TARGET = "198.19.255.5", "198.19.254.5"
# At 100 sources a short, slow flood is named, so an emulated machine can play it too.
WATCH = "home 198.19.255.0/24\nsuspects on\nsuspect_sources 100\n"
BLOCK = WATCH + "block floods\n"
# A trigger's filter gives the data path a last stage, and a set makes it copy each frame.
BUSY = 'bpf "ports" "ntp" "port 123"\ntrigger "t" "total > 900 Gbit/s" filter="port 22"\n'
LEASE = 20  # Seconds.


class Wire:
    """Sends bursts of a flood, and asks nft how much of each has come through."""

    def __init__(self, link):
        self.link, self.sent = link, 0
        link.receiver.ip(f"address add {link.receiver_ip}/24 dev {link.rx}")
        chain = "add chain ip passed in { type filter hook prerouting priority 0; }"
        link.receiver.run("nft", f"add table ip passed; {chain}; add rule ip passed in counter")

    @property
    def passed(self):
        return nft_counts(self.link.receiver)[0]

    def burst(self, settings="", packets=1500):
        """Returns the share that has passed."""
        before = self.passed
        self.link.traffic(f"reflection:packets={packets}{settings}")
        self.sent += packets
        return (self.passed - before) / packets

    def flood_until(self, condition, settings=""):
        wait_until(lambda: condition(self.burst(settings)), "the flood's fate", interval=0.3)

    def flood_until_blocked(self, settings=""):
        self.flood_until(lambda passed: passed == 0, settings)


@pytest.fixture
def wire(link):
    return Wire(link)


@pytest.mark.parametrize(
    ("hook", "more"),
    [
        pytest.param("auto", "", marks=[pytest.mark.vm, pytest.mark.sanitize]),
        pytest.param("xdp-generic", BUSY, marks=pytest.mark.threads),
        ("xdp", ""),
        ("auto", BUSY),
    ],
    ids=["plain", "generic xdp", "xdp", "with a last stage"],
)
def test_totals_are_exact_through_each_change_of_rule(weir, link, wire, open_path, hook, more):
    sensor = Sensor(weir, link, open_path, BLOCK + more, "--hook", hook, "-a", "1s")
    wire.flood_until_blocked()
    flood = link.start_traffic("--pace", "reflection:packets=6000,pps=2000")
    wire.flood_until_blocked(",sport=1900")
    sensor.reload(BLOCK + more + 'bpf "new" "udp" "udp"\n')
    flood.wait()
    wire.sent += 6000
    assert wire.burst() == wire.burst(",sport=1900") == 0

    report = sensor.counted(wire.sent)
    (incident,) = report["incidents"]
    assert report["total"]["packets"] == wire.sent
    assert report["total"]["blocked"] == incident["blocked"] == wire.sent - wire.passed
    assert events_of([report], "blocked")[-1].endswith(": " + incident["filter"]["pcap"])

    sensor.process.stop()
    assert wire.burst() == 1
    stored = weir.report("-o", sensor.out, "--sum")
    assert stored["total"]["blocked"] == stored["incidents"][0]["blocked"] == incident["blocked"]
    assert "because weir is stopping" in events_of(sensor.stored(), "unblocked")[0]


@pytest.mark.vm
def test_the_rules_lapse_if_the_sensor_hangs_and_go_if_it_dies(weir, link, wire, open_path):
    sensor = Sensor(weir, link, open_path, BLOCK)
    wire.flood_until_blocked()
    sensor.process.send_signal(signal.SIGSTOP)
    assert wire.burst(packets=10) == 0
    time.sleep(LEASE + 0.5)
    assert wire.burst() == 1
    sensor.process.send_signal(signal.SIGCONT)
    wire.flood_until_blocked()
    assert "the rule lapsed" in sensor.process.stderr
    sensor.process.kill()
    assert wire.burst() == 1


def test_a_reload_turns_it_on_and_off(weir, link, wire, open_path):
    sensor = Sensor(weir, link, open_path, WATCH, "--metrics", "127.0.0.1:9100")
    wire.flood_until(lambda _: "flood at" in sensor.process.stderr)
    assert wire.burst() == 1

    sensor.reload(WATCH + "block floods dry-run\n")
    sensor.process.wait_for("would be blocked")
    assert wire.burst() == 1
    sensor.reload(BLOCK)
    sensor.process.wait_for("is blocked")
    assert wire.burst() == 0
    sensor.reload(WATCH)
    assert wire.burst() == 1
    sensor.process.wait_for("because `block floods` has been removed")

    assert sensor.counted(wire.sent)["total"]["blocked"] == 3000
    with link.receiver.entered():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = direct.open("http://127.0.0.1:9100/metrics").read().decode()
    assert re.search(r"(?m)^weir_blocked_packets_total\S* 3000$", metrics)


def test_only_strangers_at_home_targets_are_dropped(weir, link, wire, open_path):
    sensor = Sensor(weir, link, open_path, BLOCK)
    wire.flood_until_blocked()
    wire.flood_until(lambda _: "not at `home`" in sensor.process.stderr, f",dst={OTHER_TARGET}")
    assert wire.burst(f",dst={OTHER_TARGET}") == 1

    sensor.reload(BLOCK + "trusted 198.19.208.1\n")
    assert wire.burst(",reflectors=1") == 1
    wire.flood_until(lambda passed: passed < 0.01)
    assert wire.burst(",reflectors=1") == 1


def test_people_are_shown_the_rule_and_what_it_has_stopped(weir, link, wire, open_path):
    sensor = Sensor(weir, link, open_path, BLOCK)
    wire.flood_until_blocked()
    rule = f"dst host {TARGET} and udp src port 123"
    stopped = f"{sensor.counted(wire.sent)['total']['blocked']:,} packets blocked"
    table = weir.run("dump", "--socket", sensor.socket, "--last", "120s", "--list", "incidents")
    assert rule in table.stdout and stopped in table.stdout

    sensor.process.stop()
    weir.run("report", "-o", sensor.out)
    pages = [" ".join(Page(page).text.split()) for page in (sensor.out / "www").glob("*.html")]
    assert any(rule in page and stopped in page for page in pages)


def test_dump_only_watches(weir, link, wire, config_file):
    with weir.dumping(link, "-f", config_file(BLOCK)) as dump:
        for _ in range(4):
            assert wire.burst() == 1
            time.sleep(0.7)
    assert dump.report["suspects"][0]["filter"]["covers"] == 1


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("--mirror", 2, "cannot act on a mirror"),
        ("--hook socket", 2, "cannot drop packets"),
        ("--direction out", 2, "only incoming packets"),
        ("", 1, "no routable address"),
    ],
)
def test_it_is_refused_where_it_cannot_act(
    weir, link, open_path, config_file, words, status, complaint
):
    words = "run", "-i", link.rx, "-f", config_file(BLOCK), "-o", open_path, *words.split()
    socket = "--socket", open_path / "socket"
    assert complaint in weir.run(*words, *socket, ns=link.receiver, status=status).stderr


def test_it_is_refused_on_a_file(weir, open_path, config_file):
    path = write_pcap(open_path / "one.pcap", [udp_frame("198.18.0.1", 1, TARGET, 2)])
    words = "run", "-r", path, "-f", config_file(BLOCK), "-o", open_path
    assert "cannot act on a capture file" in weir.run(*words, status=2).stderr


def test_a_flood_beyond_the_limit_is_left_and_told(weir, link, wire, open_path):
    """Each target is in a /16 of its own, so that they do not make one network."""
    floods, limit = 66, 64
    link.receiver.ip("route add local 10.0.0.0/8 dev lo")
    trusted = "".join(f"trusted 192.168.{number}.1\n" for number in range(40))
    sensor = Sensor(weir, link, open_path, BLOCK + "home 10.0.0.0/8\n" + trusted)
    frames = [
        udp_frame(f"198.18.{source}.1", 123, f"10.{3 * target}.0.1", 40000, bytes(600))
        for source in range(200)
        for target in range(floods)
    ]

    def all_are_told():
        link.send(frames)
        return len(re.findall("is (not )?blocked", sensor.process.stderr)) >= floods

    wait_until(all_are_told, "the rules", interval=0.5)
    assert sensor.process.stderr.count("which is the limit") == floods - limit
    before = wire.passed
    link.send(frames)
    assert wire.passed - before == 200 * (floods - limit)
