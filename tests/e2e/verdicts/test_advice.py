"""A flood's filter does no harm, the other vectors get advice, and the evidence is plain."""

import ipaddress
import re

import pytest

from harness.program import traffic_file
from harness.site import Page

from . import checks, floods, wire
from .checks import unfiltered
from .floods import Flood, datagrams, pings, protocol, reflection

HOST, PEER = (int(ipaddress.ip_address(text)) for text in ("192.0.2.10", "198.51.100.7"))
HOST6 = int(ipaddress.ip_address("2001:db8::10"))
NTP = reflection("ntp")
SHORT_NTP, SHORT_DNS = reflection("ntp", (48, 48)), reflection("dns", (60, 1400))
LATER = 600  # Long after weir's sample of recent flows has forgotten second 0.


def flood_of(office, *vectors, start=0, seconds=1.5, rate=1500, sources=None, host=HOST):
    flood = Flood(ipaddress.ip_network(host))
    for vector in vectors:
        flood.add(office, vector, start, seconds, rate, sources)
    return flood


def serve(office, start, seconds=5, rate=30):
    for time in office.moments(rate, start + seconds, start):
        office.connection(time, office.stranger(), HOST, 443, 2)


def unreachables(_):
    def shot(time, src, dst):
        return [wire.bounce(wire.udp(time, dst, 40000, src, 53, 30))], []

    return {"icmp"}, shot


# The vector, and whether a rule for it is harmless at a host of which nothing else is known.
ALONE = {
    "syn": (floods.syn, False),
    "syn-ack": (floods.syn_ack, False),
    "ack": (floods.ack, False),
    "dns of ordinary lengths": (SHORT_DNS, False),
    "icmp errors": (unreachables, False),
    "queries at the dns port": (datagrams(ports=[53], sizes=(40, 40)), False),
    "short datagrams at a game's port": (datagrams(ports=[27015], sizes=(40, 40)), False),
    "datagrams at the quic port": (datagrams(ports=[443]), False),
    "long datagrams at the dns port": (datagrams(ports=[53]), True),
    "datagrams at port 80": (datagrams(ports=[80], sizes=(40, 40)), True),
    "syn from one port": (floods.segments("syn", wire.SYN, sport=1234), True),
    "ntp": (NTP, True),
    "ssdp": (reflection("ssdp"), True),
    "ping": (pings(sizes=[56]), True),
}


@pytest.mark.parametrize("host", [HOST, HOST6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("case", ALONE)
def test_seeing_no_honest_traffic_makes_no_rule_harmless(office, judge, case, host):
    vector, is_harmless = ALONE[case]
    office.serve(office.host(), 4, 5)  # A bystander, from which weir learns that it sees both ways.
    flood = flood_of(office, vector, start=5, host=host, rate=2500)
    flood.unfiltered = set() if is_harmless else flood.vectors
    judge(flood)


def test_a_rule_for_all_udp_spares_dns_that_was_not_seen(office, judge, capture_of):
    (suspect,) = judge(flood_of(office, datagrams(one_port=False, sizes=(99, 99))))["suspects"]
    answer, stray = (wire.udp(0, PEER, port, HOST, 40000, 99) for port in (53, 5353))
    assert checks.matching_bytes(capture_of([answer]), suspect["filter"]["pcap"]) == 0
    assert checks.matching_bytes(capture_of([stray]), suspect["filter"]["pcap"]) > 0


def test_a_floods_own_flows_from_well_known_ports_are_no_honest_traffic(office, judge):
    """With nothing else in view, weir cannot tell whether a flow from SIP's port was asked for."""
    flood = flood_of(office, datagrams(ports=[80]), seconds=3)
    for number, port in enumerate(
        [443, 500, 853, 1194, 1812, 1813, 3478, 4500, 5060, 19302, 51820]
    ):
        size = flood.packets[0][2] - 42
        flood.packets.append(wire.udp(number / 4, office.stranger(), port, HOST, 80, size))
    (suspect,) = judge(flood)["suspects"]
    assert suspect["filter"]["pcap"] == "dst host 192.0.2.10 and udp dst port 80"


def fragmented_answer(office):
    office.packets += [wire.udp(0, HOST, 40000, PEER, 2049, 99)]
    office.packets += wire.fragments(0.01, PEER, 2049, HOST, 40000, 4000)


def tunnel(office):
    ends = (HOST, PEER), (PEER, HOST)
    office.packets += [
        wire.ip(0, *each, wire.GRE, size=size) for each in ends for size in (99, 999)
    ]


def long_dns_answer(office):
    office.packets += [wire.udp(0, HOST, 40000, PEER, 53, 40)]
    office.packets += [wire.udp(0.01, PEER, 53, HOST, 40000, 1100)]


# One use of a service, and a vector that looks just like it.
USES = {
    "ntp": (lambda office: office.query(0, HOST, PEER, 123), SHORT_NTP),
    "a long dns answer": (long_dns_answer, reflection("dns")),
    "a udp server": (
        lambda office: office.packets.extend(
            [wire.udp(0, PEER, 40000, HOST, 7777, 40), wire.udp(0.01, HOST, 7777, PEER, 40000, 40)]
        ),
        datagrams(ports=[7777], sizes=(40, 40)),
    ),
    "a monitor's ping": (lambda office: office.ping(0, PEER, HOST), pings(sizes=[56])),
    "fragments": (fragmented_answer, floods.later_fragments),
    "a tunnel": (tunnel, protocol(wire.GRE)),
}


@pytest.mark.parametrize("is_used", [True, False], ids=["used once", "never used"])
@pytest.mark.parametrize("case", USES)
def test_one_use_long_ago_keeps_a_service_open(office, judge, case, is_used):
    use, vector = USES[case]
    if is_used:
        use(office)
    serve(office, LATER - 5)
    flood = flood_of(office, vector, start=LATER)
    flood.unfiltered = flood.vectors if is_used else set()
    judge(flood)


def test_a_crowd_of_clients_pushes_out_no_service_of_a_home_host(office, judge):
    office.query(0, HOST, PEER, 123)
    for number in range(40_000):
        office.query(1 + number / 10_000, office.stranger(), HOST)
    flood = flood_of(office, SHORT_NTP, start=LATER)
    flood.unfiltered = flood.vectors
    judge(flood, directives="topn_syn 20\nhome 192.0.2.0/24\n")


def test_a_request_whose_answer_is_lost_in_the_flood_counts_as_a_use(office, judge):
    serve(office, 0)
    office.query(7.5, HOST, PEER, 123, answered=False)
    flood = flood_of(office, SHORT_NTP, start=5, seconds=4)
    flood.unfiltered = flood.vectors
    judge(flood)


def test_a_list_of_bots_leaves_out_the_clients_that_fail_beside_them(office, judge, capture_of):
    flood = flood_of(office, floods.segments("syn", wire.SYN, ports=[443]), seconds=2, sources=5)
    clients = [wire.tcp(t / 30, office.stranger(), 40000, HOST, 443, wire.SYN) for t in range(55)]
    flood.packets += clients
    (suspect,) = judge(flood)["suspects"]
    assert checks.matching_bytes(capture_of(clients), suspect["filter"]["pcap"]) == 0


@pytest.mark.parametrize(("resets", "is_offered"), [(2, True), (8, False)])
def test_collateral_counts_conversations(office, judge, resets, is_offered):
    """Of 400 connections a few end in a reset, which is a far smaller share of the bytes."""
    for number in range(400):
        office.connection(number / 100, office.stranger(), HOST, 443, 2)
        if number < resets:
            time, frame, _ = office.packets[-1]
            client, port = wire.ends_of(office.packets[-1])[0], int.from_bytes(frame[34:36])
            office.packets.append(wire.tcp(time + 0.001, client, port, HOST, 443, wire.RST))
    flood = flood_of(office, floods.segments("rst", wire.RST, ports=[443]), start=6)
    flood.unfiltered = set() if is_offered else flood.vectors
    (suspect,) = judge(flood)["suspects"]
    assert not is_offered or suspect["filter"]["collateral"] == resets / 400


def test_a_rule_that_proves_harmful_is_withdrawn_and_stays_so_after_a_restart(
    weir, office, capture_of, options_for, open_path
):
    serve(office, 0)
    office.query(9.5, HOST, PEER, 123)
    packets = office.packets + flood_of(office, SHORT_NTP, start=5, seconds=12).packets
    options = *options_for("topn_syn 20\n"), "-o", open_path / "out"

    def incident_after(start, end, *options):
        part = capture_of([packet for packet in packets if start <= packet[0] < end])
        weir.run("run", "-r", part, *options)
        (incident,) = weir.report(*options[-2:], "--list", "incidents")["incidents"]
        assert "end" not in incident
        return "filter" in incident, unfiltered(incident)

    assert incident_after(0, 9, *options[:-1], open_path / "early") == (True, set())
    assert incident_after(0, 14, *options) == (False, {"ntp-reflection"})
    assert incident_after(14, 17, *options) == (False, {"ntp-reflection"})


def test_every_output_has_the_advice(weir, office, capture_of, options_for, open_path):
    path = capture_of(flood_of(office, floods.syn, NTP).packets)
    (suspect,) = weir.report("-r", path)["suspects"]
    ((vector, advice),) = (each.values() for each in suspect["unfiltered"])
    assert vector == "syn"
    assert "SYN cookies" in advice
    assert "tcp" not in suspect["filter"]["pcap"]
    assert advice in weir.run("dump", "-r", path).stdout
    csv = weir.run("dump", "-r", path, "--list", "suspects", "--format", "csv").stdout
    assert [line.rpartition(",")[2] for line in csv.splitlines()] == ["unfiltered", "syn"]

    out = open_path / "out"
    weir.run("run", "-r", path, *options_for("topn_syn 20\n"), "-o", out)
    for words in [], ["--sum"], ["--host", "192.0.2.10"]:
        assert weir.report("-o", out, *words)["suspects"][0]["unfiltered"] == suspect["unfiltered"]
    assert advice in weir.run("dump", "-o", out, "--list", "incidents").stdout
    weir.run("report", "-o", out)
    assert any(advice in Page(page).text for page in (out / "www").glob("*.html"))


def test_each_port_stands_with_its_vector(office, judge):
    flood = flood_of(office, floods.segments("syn", wire.SYN, ports=[443]), NTP)
    flood.add(office, floods.segments("syn", wire.SYN, ports=[443]), 0, 1.5, 1500)
    (suspect,) = judge(flood)["suspects"]
    assert suspect["evidence"].startswith("ntp-reflection, syn to port 443: ")


def test_there_are_never_more_sources_than_packets(weir, open_path):
    """The estimate of the sources is as often too high as too low."""
    floods = (f"syn-flood:packets={8960 + n},dst=198.19.{n}.1" for n in range(0, 80, 10))
    path = traffic_file(open_path / "flood.pcap", "--anywhere", "-d", "3s", *floods)
    suspects = weir.report("-r", path)["suspects"]
    assert len(suspects) == 8
    for suspect in suspects:
        packets, sources = re.findall(r"(\d+) (?:packets|sources)", suspect["evidence"])
        assert 0.8 * int(packets) < int(sources) <= int(packets)
        assert suspect["count"] <= suspect["packets"]


@pytest.mark.parametrize(
    ("ours", "ending"),
    [
        (0, " sources"),
        (1, "; about (45|50|55)% sent by 10.0.0.1 at home"),
        (5, "% sent by 10.0.0.[1-3], 10.0.0.[2-4], 10.0.0.[3-5] and 2 more hosts at home"),
    ],
)
def test_the_evidence_names_our_senders(weir, office, capture_of, ours, ending):
    """Half of the flood has forged sources. Many of those are at home, and must not be named."""
    first, random = int(ipaddress.ip_address("10.0.0.1")), office.random
    forged = [first + random.getrandbits(24) if n % 5 else office.stranger() for n in range(3000)]
    senders = forged + [first + n % ours for n in range(3000 if ours else 0)]
    packets = [
        wire.udp(2 * random.random(), sender, 1024 + n, PEER, 80, 999)
        for n, sender in enumerate(senders)
    ]
    report = weir.report("-r", capture_of(packets))
    for row in report["suspects"][0], report["incidents"][0]:
        assert re.search(f"{ending}$", row["evidence"])


def test_among_thousands_of_our_senders_none_is_named_by_chance(weir, capture_of):
    first = int(ipaddress.ip_address("10.0.0.1"))
    packets = [wire.udp(n / 6000, first + n % 2000, 1024 + n, PEER, 80, 999) for n in range(24000)]
    report = weir.report("-r", capture_of(packets))
    for row in report["suspects"][0], report["incidents"][0]:
        assert row["evidence"].endswith("2000 sources; sent by many hosts at home")
