"""A flood's target is the only suspect, with the right vectors and a harmless filter or advice."""

import ipaddress
import re
from dataclasses import dataclass

import pytest

from harness.pcap import START
from harness.program import start_of
from harness.sensor import captures_in

from . import floods, wire
from .checks import named, verdict_on
from .floods import Flood, datagrams, pings, protocol, reflection
from .office import Office

FEW_FLOWS = "topn_syn 20\nmax_flows 1000\n"
SPOOFED, BOTS, REFLECTORS = None, (50, 50), (300, 5000)
NTP, DNS = reflection("ntp"), reflection("dns")


@dataclass
class Attack:
    vectors: list
    sources: tuple | None = SPOOFED  # The least and the most.
    prefixes: tuple | None = None  # The same, for a flood that is spread over a network.
    v6: bool = False
    roles: tuple = ((Office.browse, 5), (Office.serve, 8))  # The target's, with their rates.

    def stage(self, office, seconds=3, rate=None):
        """The flood, which begins when its target has been at work for a while."""
        random, host = office.random, office.host(self.v6)
        for role, pace in self.roles:
            role(office, host, 9 + seconds, pace)
        prefix = random.randint(*self.prefixes) if self.prefixes else 128 if self.v6 else 32
        flood = Flood(ipaddress.ip_network((host, prefix), strict=False))
        start, rate = random.uniform(7, 8), rate or random.randint(7000, 12000)
        for vector in self.vectors:
            sources = self.sources and random.randint(*self.sources)
            flood.add(office, vector, start, seconds, rate / len(self.vectors), sources)
        return flood


ATTACKS = {
    f"{name} reflection": Attack([reflection(name)], REFLECTORS) for name in floods.REFLECTORS
}
ATTACKS |= {
    "dns in fragments": Attack([floods.fragmented_dns], REFLECTORS),
    "dns at a resolver": Attack([DNS], REFLECTORS, roles=((Office.resolve, 30), (Office.serve, 8))),
    "later fragments": Attack([floods.later_fragments]),
    "syn": Attack([floods.syn]),
    "syn, answered": Attack([floods.answered_syn]),
    "syn-ack": Attack([floods.syn_ack], REFLECTORS),
    "ack": Attack([floods.ack]),
    "ack at a web server": Attack([floods.ack], roles=((Office.serve, 15),)),
    "ack to random ports": Attack([floods.scattered_ack]),
    "rst": Attack([floods.rst]),
    "fin": Attack([floods.fin]),
    "null and xmas": Attack([floods.null_and_xmas]),
    "udp": Attack([datagrams()]),
    "ping": Attack([pings()]),
    "ping, answered": Attack([pings(answered=True)]),
    "ping in fragments, answered": Attack([floods.fragmented_pings], BOTS),
    "ipv6 ping in fragments": Attack([floods.fragmented_pings], BOTS, v6=True),
    "gre": Attack([protocol(wire.GRE)]),
    "esp from bots": Attack([protocol(wire.ESP)], BOTS),
    "syn from bots": Attack([floods.answered_syn], BOTS),
    "syn from bots to random ports": Attack([floods.scattered_syn], BOTS),
    "syn from one source": Attack([floods.syn], (1, 1)),
    "udp from bots": Attack([datagrams()], BOTS),
    "udp from bots to random ports": Attack([datagrams(one_port=False)], BOTS),
    "spread ntp": Attack([NTP], REFLECTORS, (22, 22)),
    "spread dns in fragments": Attack([floods.fragmented_dns], REFLECTORS, (22, 22)),
    "spread syn": Attack([floods.syn], SPOOFED, (22, 22)),
    "spread ack": Attack([floods.ack], SPOOFED, (22, 22)),
    "spread ping": Attack([pings()], SPOOFED, (22, 22)),
    "spread syn from bots": Attack([floods.syn], BOTS, (22, 22)),
    "spread udp from bots": Attack([datagrams(one_port=False)], BOTS, (22, 22)),
    "ssdp over part of the office": Attack([reflection("ssdp")], REFLECTORS, (23, 28)),
    "ntp and syn": Attack([NTP, floods.syn], (2000, 5000)),
    "two reflections": Attack([reflection("cldap"), reflection("memcached")], REFLECTORS),
    "ipv6 syn": Attack([floods.answered_syn], v6=True),
    "ipv6 ntp": Attack([NTP], REFLECTORS, v6=True),
    "ipv6 dns in fragments": Attack([floods.fragmented_dns], REFLECTORS, v6=True),
    "ipv6 ping": Attack([pings()], v6=True),
    "ipv6 spread syn": Attack([floods.syn], SPOOFED, (64, 64), v6=True),
}


@pytest.mark.parametrize("case", ATTACKS)
def test_a_flood(office, judge, case):
    office.work(12)
    judge(ATTACKS[case].stage(office))


def test_a_long_flood(office, judge):
    office.work(29)
    judge(ATTACKS["ntp reflection"].stage(office, seconds=20, rate=10_000))


@pytest.mark.parametrize(
    "cases",
    [("ntp reflection", "syn"), ("dns reflection",) * 2, ("ack", "ipv6 ntp")],
    ids=" + ".join,
)
def test_two_targets_at_once(office, judge, cases):
    office.work(12)
    judge(*(ATTACKS[case].stage(office) for case in cases))


@pytest.mark.parametrize(
    "case",
    [
        "ntp reflection",
        "dns in fragments",
        "syn, answered",
        "ack",
        "udp from bots to random ports",
        "spread ntp",
        "ntp and syn",
        "ipv6 syn",
    ],
)
def test_the_verdict_needs_no_exact_figures(office, judge, case):
    office.work(12)
    assert not judge(ATTACKS[case].stage(office), directives=FEW_FLOWS, tolerance=0.1)["exact"]


def test_a_trusted_target_is_still_named(office, judge):
    office.work(12)
    flood = ATTACKS["syn"].stage(office)
    judge(flood, directives=f"topn_syn 20\ntrusted {flood.target}\n")


# The vector, the target, packets, packets a second, and sources.
BRIEF = {
    "ntp": (NTP, "192.0.2.10", 1100, 1000, None),
    "ack": (floods.ack, "192.0.2.10", 1100, 1000, None),
    "fragments": (floods.later_fragments, "192.0.2.10", 1100, 1000, None),
    "syn from one source": (floods.syn, "192.0.2.10", 2000, 75_000, 1),
    "spread syn": (floods.syn, "192.0.2.0/24", 2500, 1000, None),
}


def brief(office, vector, target, packets, rate, sources):
    return Flood(ipaddress.ip_network(target)).add(office, vector, 0, packets / rate, rate, sources)


@pytest.mark.parametrize("case", BRIEF)
def test_a_brief_flood_with_nothing_around_it(office, judge, case):
    judge(brief(office, *BRIEF[case]))


def test_a_syn_flood_on_the_last_address_of_home(office, judge):
    flood = brief(office, floods.syn, "192.0.2.255", 1100, 1000, None)
    judge(flood, directives="topn_syn 20\nhome 192.0.2.0/24\n")


def test_a_filter_spares_syslog_and_no_port_that_only_the_flood_hits(office, judge):
    office.work(12)
    flood = Attack([datagrams(one_port=False)], (3000, 3000), roles=()).stage(office)
    router, target = office.stranger(), int(flood.target[0])
    size = flood.packets[0][2] - 42  # So that no length tells them apart.
    office.packets += [
        wire.udp(t, router, 40000, target, 514, size) for t in office.moments(30, 12)
    ]
    (suspect,) = judge(flood)["suspects"]
    assert re.findall(r"dst port (\d+)", suspect["filter"]["pcap"]) == ["514"]
    assert "src port" not in suspect["filter"]["pcap"]
    assert suspect["packets"] == pytest.approx(len(flood.packets), abs=3)


def test_a_few_reflectors_are_not_blamed(weir, office, capture_of):
    flood = brief(office, reflection("memcached"), "192.0.2.10", 600, 1000, 5)
    assert named(weir.report("-r", capture_of(flood.packets))) <= {verdict_on(flood)}


@pytest.mark.parametrize(
    "case", ["ntp reflection", "syn, answered", "udp from bots to random ports", "spread syn"]
)
def test_a_flood_is_named_within_3_s(weir, office, capture_of, case):
    office.work(13)
    flood = ATTACKS[case].stage(office, seconds=4)
    reports = weir.reports("-r", capture_of(office.packets, flood.packets, flood.answers), "-a", 1)
    assert named(*reports) == {verdict_on(flood)}
    end = next(start_of(report) + 1 - START for report in reports if report["suspects"])
    assert 0 < end - flood.packets[0][0] <= 3


@pytest.mark.parametrize("sweep", [False, True], ids=["alone", "beside a sweep"])
def test_a_victim_that_answers_is_no_culprit(
    weir, office, capture_of, options_for, open_path, sweep
):
    office.work(12)
    flood, scanner = ATTACKS["syn, answered"].stage(office), office.stranger()
    probes = [
        wire.tcp(8 + n / 200, scanner, 40000, int(office.network[n]), 23, wire.SYN)
        for n in range(300 * sweep)
    ]
    path = capture_of(office.packets, flood.packets, flood.answers, probes)
    options = options_for('trigger "sweep" "scan.addresses > 200"\n')
    weir.run("run", "-r", path, *options, "-o", open_path / "out")
    captures = captures_in(open_path / "out/captures")
    culprits = {host for capture in captures for host in capture.about["culprits"]}
    assert culprits == ({wire.text(scanner)} if sweep else set())
