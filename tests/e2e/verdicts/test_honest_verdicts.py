"""Traffic that looks like an attack, and is none. Each case is a function that stages it."""

import pytest

from . import scans, wire
from .checks import named
from .wire import ACK, RST, SYN


def a_busy_resolver(office):
    office.resolve(office.host(), 10, office.random.randint(500, 1000))


def a_web_server(office):
    host = office.host()
    for time in office.moments(office.random.randint(200, 300), 10):
        office.connection(time, office.stranger(), host, 443, 3)
    return host


def a_quic_server(office, host=None):
    host = host or office.host()
    for time in office.moments(office.random.randint(200, 300), 10):
        office.quic(time, office.stranger(), host, office.random.randint(2, 8))


def a_web_and_quic_server(office):
    a_quic_server(office, a_web_server(office))


def a_nat(office):
    nat, sites = office.host(), office.strangers(3000)
    for time in office.moments(200, 10):
        site, port = office.popular(sites), office.popular([443, 443, 443, 80, 993, 5223, 22])
        office.query(time, nat, sites[-1])
        if office.random.random() < 0.02:
            office.packets += scans.dropped_syn(time, nat, site, port)
        else:
            office.connection(time, nat, site, port)


def a_crawler(office):
    crawler = office.host()
    for time in office.moments(150, 10):
        if office.random.random() < 0.05:
            office.packets += scans.dropped_syn(time, crawler, office.stranger(), 443)
        else:
            office.connection(time, crawler, office.stranger(), 443, 4)


def passive_ftp(office):
    client, server = office.host(), office.stranger()
    office.connection(0, client, server, 21, rounds=300)
    for time in office.moments(30, 10):
        office.connection(time, client, server, office.port(), 6)


def a_fast_download(office):
    office.connection(6, office.host(), office.stranger(), 443, 50_000, gap=1 / 40_000)


def tries_at_one_closed_port(office):
    client, server = office.stranger(), office.host()
    for number in range(100):
        time, sport = number / 10, office.port()
        office.packets.append(wire.tcp(time, client, sport, server, 8080, SYN))
        office.packets.append(wire.tcp(time + 0.0002, server, 8080, client, sport, RST | ACK))


def a_sudden_crowd(office):
    host = office.host()
    office.serve(host, 10, 3)
    for time in office.moments(office.random.randint(1500, 2500), 9, start=7):
        office.connection(time, office.stranger(), host, 443, 2)


def one_fast_udp_stream(office):
    flow = office.stranger(), office.port(), office.host(), office.port()
    office.packets += [wire.udp(7 + n / 50_000, *flow, 1316) for n in range(100_000)]


def backscatter(office):
    victim = office.stranger()
    for time in office.moments(300, 10):
        spoofed = int(office.network[office.random.randrange(1024)])
        flags = office.random.choice([SYN | ACK, RST | ACK])
        office.packets.append(wire.tcp(time, victim, 80, spoofed, office.port(), flags))


def a_traceroute_of_64_hops(office):
    host, far, routers = office.host(), office.stranger(), office.strangers(10)
    for number in range(192):
        hop = number // 3
        probe = wire.udp(1 + number / 50, host, office.port(), far, 33434 + number, 32, ttl=hop + 1)
        office.packets.append(probe)
        if hop < len(routers):
            office.packets.append(wire.bounce(probe, "ttl", routers[hop], delay=0.01))


def answers_to_multicast_searches(office):
    device, group = office.host(), 0xEFFFFFFA
    seekers = [office.host() for _ in range(office.random.randint(100, 200))]
    for time in office.moments(40, 10):
        seeker, sport = office.random.choice(seekers), office.port()
        office.packets.append(wire.udp(time, seeker, sport, group, 1900, 130))
        office.packets.append(wire.udp(time + 0.1, device, 1900, seeker, sport, 320))


def _rounds_of_a_monitor(office):
    """(time, target, whether it is up) for three minutes. 70 targets go down after the first."""
    targets = office.strangers(500)
    down = set(office.random.sample(targets, 70))
    for minute in range(3):
        for number, target in enumerate(targets):
            yield 60 * minute + number / 50, target, minute == 0 or target not in down


def a_monitor_that_pings(office):
    monitor = office.host()
    for time, target, up in _rounds_of_a_monitor(office):
        office.ping(time, monitor, target, answered=up)


def a_monitor_that_connects(office):
    monitor = office.host()
    for time, target, up in _rounds_of_a_monitor(office):
        if up:
            office.connection(time, monitor, target, 443)
        else:
            flow = monitor, office.port(), target, 443
            office.packets += [wire.tcp(time + wait, *flow, SYN) for wait in (0, 1, 3)]


def a_health_check_twice_a_second(office):
    checker, server = office.stranger(), office.host()
    for number in range(1200):
        office.connection(number / 2, checker, server, 80)


def a_bittorrent_client(office):
    client, random = office.host(), office.random
    for time in office.moments(random.randint(30, 60), 10):
        peer, port = office.stranger(), random.randint(1025, 65535)
        if random.random() < 0.5:
            office.connection(time, client, peer, port, random.randint(1, 12))
        else:
            office.packets += random.choice([scans.syn, scans.dropped_syn])(
                time, client, peer, port
            )


def a_bittorrent_client_on_udp(office):
    client, random = office.host(), office.random
    for time in office.moments(random.randint(30, 60), 10):
        peer, port = office.stranger(), random.randint(1025, 65535)
        office.packets.append(wire.udp(time, client, 51413, peer, port, 20))
        for turn in range(1, random.choice([1, 8])):
            office.packets.append(wire.udp(time + turn / 20, peer, port, client, 51413, 1400))
            office.packets.append(wire.udp(time + turn / 20 + 0.001, client, 51413, peer, port, 20))


def stun_answers(office):
    server, nat = office.stranger(), office.host()
    office.packets += [wire.udp(n / 1000, server, 3478, nat, 40000 + n, 32) for n in range(120)]


def rtp_to_60_listeners(office):
    host, first = office.host(), office.stranger() & ~0xFF | 1
    office.packets += [
        wire.udp(n / 1000, host, 5004, first + n % 60, 5004, 172) for n in range(1200)
    ]


@pytest.fixture
def check_silence(weir, capture_of):
    """Call it with packets. No length of period may make a suspect of them."""

    def check(packets):
        path = capture_of(packets)
        for period in [], ["-a", 30], ["-a", 1]:
            reports = weir.reports("-r", path, *period)
            assert [suspect for report in reports for suspect in report["suspects"]] == [], period

    return check


@pytest.mark.parametrize(
    "case",
    [
        a_busy_resolver,
        a_web_and_quic_server,
        a_nat,
        a_crawler,
        passive_ftp,
        a_fast_download,
        tries_at_one_closed_port,
        a_sudden_crowd,
        one_fast_udp_stream,
        backscatter,
        a_traceroute_of_64_hops,
        answers_to_multicast_searches,
        a_monitor_that_pings,
        a_monitor_that_connects,
        a_health_check_twice_a_second,
        a_bittorrent_client,
        a_bittorrent_client_on_udp,
    ],
)
def test_no_suspect(office, check_silence, case):
    office.work(10)
    case(office)
    check_silence(office.packets)


@pytest.mark.parametrize("inbound", [True, False], ids=["inbound", "outbound"])
@pytest.mark.parametrize("case", [a_web_server, a_fast_download, a_busy_resolver, a_quic_server])
def test_no_suspect_in_one_direction(office, check_silence, case, inbound):
    office.work(10)
    case(office)
    check_silence([packet for packet in office.packets if office.is_inbound(packet) == inbound])


@pytest.mark.parametrize("case", [stun_answers, rtp_to_60_listeners, a_traceroute_of_64_hops])
def test_no_suspect_with_nothing_around_it(office, check_silence, case):
    case(office)
    check_silence(office.packets)


@pytest.mark.parametrize(("size", "to_server"), [(1400, False), (0, True)], ids=["data", "acks"])
def test_no_suspect_in_one_direction_of_older_downloads(office, check_silence, size, to_server):
    """No handshake is in view, so nothing tells whether answers would be."""
    host = office.host()
    for peer in office.strangers(20):
        ends = (peer, office.port(), host, 443) if to_server else (peer, 443, host, office.port())
        office.packets += [wire.tcp(t, *ends, wire.ACK, size) for t in office.moments(300, 5)]
    check_silence(office.packets)


def test_a_recorded_capture_has_only_its_known_suspects(weir, capture):
    known = {"nmap-vsn.pcap": {("192.168.1.71", "address-scan")}}
    assert named(weir.report("-r", capture)) == known.get(capture.name, set())
