"""Scanners and password guessers are named, however slow, shared or well hidden."""

import ipaddress
import subprocess

import pytest

from harness import TRAFFIC, Process
from harness.pcap import START
from harness.program import start_of

from . import scans
from .checks import named
from .scans import scan
from .wire import text


def on_ports(office, count, v6=False):
    """A stranger, and its attempts on that many ports of one host."""
    scanner, target = office.stranger(v6), office.host(v6)
    return text(scanner), [
        (scanner, target, p) for p in office.random.sample(range(1, 9999), count)
    ]


def check_keys(suspect, attempts, protocol):
    """The lists may be cut short, but hold nothing that was not probed."""
    assert suspect["protocols"] == [protocol]
    assert set() < set(suspect["targets"]) <= {text(dst) for _, dst, _ in attempts}
    if protocol != "icmp":
        assert set() < set(suspect["ports"]) <= {port for _, _, port in attempts}


def first_named(reports):
    """The start of that period, in seconds."""
    return next(start_of(report) - START for report in reports if report["suspects"])


@pytest.fixture
def only_suspect(weir, office, capture_of):
    def find(packets, host, kind, network=None):
        report = weir.report("-r", capture_of(office.packets, packets))
        assert named(report) == {(host, kind)}
        (suspect,) = report["suspects"]
        assert suspect.get("network") == network
        return suspect

    return find


@pytest.mark.parametrize("v6", [False, True], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("probe", ["syn", "dropped_syn", "fin", "ack", "udp", "udp_from_53"])
def test_a_port_scan(office, only_suspect, probe, v6):
    office.work(5)
    scanner, attempts = on_ports(office, office.random.randint(120, 1000), v6)
    suspect = only_suspect(scan(getattr(scans, probe), attempts, 1, 3), scanner, "port-scan")
    assert suspect["count"] == pytest.approx(len(attempts), rel=0.05)
    check_keys(suspect, attempts, "udp" if "udp" in probe else "tcp")


@pytest.mark.parametrize("probe", ["ack", "udp_from_53"])
def test_a_brief_port_scan_with_nothing_around_it(office, only_suspect, probe):
    scanner, target = office.stranger(), office.host()
    attempts = [(scanner, target, port) for port in range(2000, 2120)]
    only_suspect(scan(getattr(scans, probe), attempts, 0, 0.24), text(scanner), "port-scan")


def test_a_protocol_scan(office, only_suspect):
    office.work(5)
    scanner, target = office.stranger(), office.host()
    attempts = [(scanner, target, number) for number in office.random.sample(range(256), 256)]
    suspect = only_suspect(scan(scans.protocol, attempts, 1, 3), text(scanner), "port-scan")
    assert suspect["targets"] == [text(target)]


@pytest.mark.parametrize(("probe", "protocol"), [("syn", "tcp"), ("udp", "udp"), ("ping", "icmp")])
def test_a_sweep(office, only_suspect, probe, protocol):
    office.work(5)
    scanner, port = office.stranger(), office.random.choice([23, 161, 3389, 5060])
    attempts = [(scanner, office.host(), port) for _ in range(office.random.randint(60, 800))]
    packets = scan(getattr(scans, probe), attempts, 1, 3)
    suspect = only_suspect(packets, text(scanner), "address-scan")
    assert suspect["count"] == pytest.approx(len(attempts), rel=0.05)
    check_keys(suspect, attempts, protocol)


@pytest.mark.parametrize("v6", [False, True], ids=["40 of a /24", "each from another of a /64"])
def test_a_scan_that_a_network_shares(office, only_suspect, v6):
    office.work(10)
    random = office.random
    scanner, attempts = on_ports(office, random.randint(200, 800) if v6 else 1000, v6)
    network = ipaddress.ip_network((scanner, 64 if v6 else 24), strict=False)
    places = [random.getrandbits(64) for _ in attempts] if v6 else random.sample(range(1, 255), 40)
    attempts = [
        (int(network[places[n % len(places)]]), dst, port)
        for n, (_, dst, port) in enumerate(attempts)
    ]
    packets = scan(scans.syn, attempts, 1, 8)
    check_keys(only_suspect(packets, str(network[0]), "port-scan", str(network)), attempts, "tcp")


def test_a_sweep_from_a_busy_nat(office, only_suspect):
    nat, sites = office.host(), office.strangers(3000)
    for time in office.moments(200, 20):
        office.connection(time, nat, office.popular(sites), office.popular([443, 443, 80]))
    attempts = [(nat, address, 445) for address in office.strangers(200)]
    suspect = only_suspect(scan(scans.dropped_syn, attempts, 2, 16), text(nat), "address-scan")
    check_keys(suspect, attempts, "tcp")


def test_password_guessing(weir, office, capture_of):
    office.work(600, load=0.01)
    guesser, server = office.stranger(), office.host()
    for number in range(1200):
        office.connection(number / 2, guesser, server, 22, rounds=5)
    path = capture_of(office.packets)
    for reports in weir.reports("-r", path), weir.reports("-r", path, "-a", 30):
        assert named(*reports) == {(text(guesser), "guessing")}
        suspects = [suspect for report in reports for suspect in report["suspects"]]
        check_keys(suspects[-1], [(guesser, server, 22)], "tcp")


@pytest.mark.parametrize("directives", [None, "suspects on\nsuspect_memory 1m\n"], ids=["1h", "1m"])
def test_a_scan_across_the_end_of_a_period(weir, office, capture_of, options_for, directives):
    office.work(40, load=0.2)
    scanner, attempts = on_ports(office, 150)
    path = capture_of(office.packets, scan(scans.syn, attempts, 28.5, 3))
    reports = weir.reports("-r", path, "-a", 30, *options_for(directives))
    assert [named(report) for report in reports] == [set(), {(scanner, "port-scan")}]


@pytest.fixture
def slow_scan(office, capture_of):
    """The scanner, and an hour in which it sends a probe every 10 s."""
    office.work(3600, load=0.002)
    scanner, attempts = on_ports(office, 360)
    return scanner, capture_of(office.packets, scan(scans.syn, attempts, 5, 3600))


def test_a_slow_scan_is_named_once_it_passes_the_limit(weir, slow_scan):
    scanner, path = slow_scan
    reports = weir.reports("-r", path, "-a", 30)
    assert named(*reports) == {(scanner, "port-scan")}
    assert first_named(reports) == 990  # The 100th probe is at 995 s.


def test_a_short_memory_forgets_a_slow_scan(weir, slow_scan, options_for):
    options = options_for("suspects on\nsuspect_memory 1m\n")
    assert named(*weir.reports("-r", slow_scan[1], "-a", 30, *options)) == set()


def test_ten_million_sources_do_not_evict_a_slow_scan(weir):
    # About 65 probes come on each side of the flood, and neither part is enough.
    streams = "port-scan:ports=130,duration=1300s", "syn-flood:packets=10000000,start=640s"
    words = TRAFFIC, "-w", "-", "--anywhere", *streams
    with Process(*words, stdout=subprocess.PIPE) as source, source.popen.stdout as pipe:
        reports = weir.reports("-r", "-", "-a", 30, stdin=pipe)
    assert named(*reports) == {("198.19.255.1", "port-scan"), ("198.19.255.4", "flood-target")}


@pytest.mark.parametrize(
    ("directives", "wanted"),
    [
        ("suspects on\n", True),
        ("topn_syn 20\n", True),
        ("topn_syn 20\nsuspects off\n", False),
        ("suspects off\ntopn_syn 20\n", False),
        ("topn_ip 10\n", False),
    ],
)
def test_suspects_are_turned_on_and_off(weir, office, capture_of, options_for, directives, wanted):
    scanner, attempts = on_ports(office, 200)
    report = weir.report(
        "-r", capture_of(scan(scans.syn, attempts, 0, 1)), *options_for(directives)
    )
    assert [suspect["host"] for suspect in report.get("suspects", [])] == [scanner] * wanted
    assert bool(report.get("syn")) == ("topn_syn" in directives)
