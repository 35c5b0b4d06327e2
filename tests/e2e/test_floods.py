"""Past max_flows a flood hides nothing else, or else the lists degrade gently, and say so."""

import ipaddress

import pytest

from harness import flows_of, piped_traffic

SCANNER, WORM, VICTIM = "198.19.255.1", "198.19.255.3", "198.19.255.4"
CULPRITS = {SCANNER: "port-scan", WORM: "address-scan", VICTIM: "flood-target"}
ENGINES = ["user", pytest.param("kernel", marks=pytest.mark.kernel)]
FRAME, HEAVY_FRAME = 60, 1400


def verdicts(report):
    return {suspect["host"]: suspect["kind"] for suspect in report["suspects"]}


def count_of(rows, host):
    (count,) = [row["count"] for row in rows if row["host"] == host]
    return count


def as_ipv6(host):
    a, b, c, d = map(int, host.split("."))
    return f"2001:db8::{a << 8 | b:x}:{c << 8 | d:x}"


def assert_nothing_vanishes(report):
    flows = report["flows"]
    for unit in "packets", "bytes":
        shown = sum(row[unit] for row in flows["top"])
        assert shown + flows["rest"][unit] + flows["unattributed"][unit] == report["ip"][unit]


def assert_heavy_flows_lead(report):
    rows = flows_of(report)
    assert {(key[2], key[4]) for key in rows} == {(443, 50000 + n) for n in range(20)}
    for packets, size in rows.values():
        assert 980 <= packets <= 1000
        assert size == packets * HEAVY_FRAME


@pytest.fixture
def report_of(weir):
    def report(streams, *arguments, seed=1):
        options = "--anywhere", "--snaplen", 80, "--seed", seed
        with piped_traffic(*options, *streams.split()) as pipe:
            return weir.report("-r", "-", *arguments, stdin=pipe)

    return report


@pytest.fixture
def small_tables(config_file):
    """Options under which a tenth of the packets make as bad a flood."""
    lists = "topn_ip 20\ntopn_port 20\ntopn_syn 20\ntopn_scans 20\ntopn_port_scans 20\n"
    return "-f", config_file(lists + "max_flows 2048\n")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_million_spoofed_syns_hide_nobody(report_of, engine):
    report = report_of("syn-flood worm heavy port-scan", "--engine", engine)

    assert not report["exact"]
    assert report["ip"] == {"packets": 1_271_000, "bytes": 1_251_000 * FRAME + 20_000 * HEAVY_FRAME}
    assert report["total"] == report["total"] | report["ip"]
    assert_nothing_vanishes(report)
    assert_heavy_flows_lead(report)
    assert verdicts(report) == CULPRITS
    assert count_of(report["scans"]["addresses"], WORM) == pytest.approx(250_000, rel=0.2)
    assert report["flows"]["count"] == pytest.approx(1_251_020, rel=0.1)

    worm = report["syn"][0]
    assert (worm["host"], worm["flags"]) == (WORM, "WOM")
    assert worm["ports"] == [{"port": 445, "packets": pytest.approx(250_000, rel=0.01)}]
    ports = {row["port"]: row["as_destination"] for row in report["ports"]["tcp"]}
    assert ports[80] == pytest.approx(1_000_000, rel=0.01)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("seed", "version"), [(2, 4), (3, 6)])
def test_other_seeds_and_ipv6(report_of, small_tables, engine, seed, version):
    streams = "syn-flood:packets=150000 worm:packets=30000 heavy:flows=20 port-scan:refused=1"
    streams = " ".join(f"{stream},ip={version}" for stream in streams.split())
    report = report_of(streams, *small_tables, "--engine", engine, seed=seed)

    name = as_ipv6 if version == 6 else str
    assert not report["exact"]
    assert_nothing_vanishes(report)
    assert_heavy_flows_lead(report)
    assert verdicts(report) == {name(host): kind for host, kind in CULPRITS.items()}
    assert count_of(report["scans"]["addresses"], name(WORM)) == pytest.approx(30_000, rel=0.2)


@pytest.mark.parametrize("seed", [4, 5])
def test_a_busy_office_in_a_flood_is_not_suspected(report_of, small_tables, seed):
    streams = "syn-flood:packets=300000 port-scan:ports=300 office:load=1000,incidents=0"
    report = report_of(streams, *small_tables, seed=seed)
    assert not report["exact"]
    assert_nothing_vanishes(report)
    assert verdicts(report) == {SCANNER: "port-scan", VICTIM: "flood-target"}


def test_a_scan_before_the_flood_is_remembered(report_of, small_tables):
    streams = "port-scan:ports=200,duration=1s syn-flood:packets=200000,start=2s,duration=2s"
    report = report_of(streams, *small_tables)
    assert verdicts(report) == {SCANNER: "port-scan", VICTIM: "flood-target"}


@pytest.mark.parametrize("targets", [1, 1024])
def test_a_dense_flood_is_sized_and_hides_no_neighbours_scan(report_of, targets):
    flood = f"syn-flood:packets=450000,duration=3s,dst=198.19.252.0,targets={targets}"
    report = report_of(f"{flood} port-scan:ports=150,dst=198.19.251.1,start=1s,duration=1s")

    assert report["exact"]
    flood, scan = report["suspects"]
    assert (flood["host"], "network" in flood) == ("198.19.252.0", targets > 1)
    assert flood["packets"] == pytest.approx(450_000, rel=0.01)
    assert flood["count"] == pytest.approx(450_000, rel=0.35)
    assert flood["evidence"].startswith("syn to port 80")
    # Around a flooded network, the flood's own port is sampled.
    assert scan["host"] == SCANNER
    assert scan["count"] in ((150,) if targets == 1 else (149, 150))


FLOODS = {
    VICTIM: "syn-flood:",
    "198.19.252.0/22": "syn-flood:dst=198.19.252.0,targets=1024,",
    WORM: "worm:",
}
# In each second, 6000 flows have one packet and 4000 have two.
BYSTANDERS = "flows:flows=10000,pps=14000,packets=28000,proto=mixed"
QUIET_SCAN = "port-scan:ports=150,src=198.19.100.1,dst=198.19.100.2,refused=1,duration=900ms"


def bystander_flows(second):
    """By the generator's own description of its `flows` stream."""
    expected = {}
    for flow in (packet % 10000 for packet in range(second * 14000, (second + 1) * 14000)):
        port = (80, 443, 22, 25, 3306, 53, 123, 9)[flow % 8]
        source = str(ipaddress.ip_address("198.18.0.0") + flow)
        key = (6 if flow % 8 < 5 else 17, source, 10000, f"198.19.0.{1 + flow % 250}", port)
        packets = expected.get(key, (0, 0))[0] + 1
        expected[key] = (packets, packets * FRAME)
    return expected


@pytest.fixture
def seconds_of(weir):
    """A report with all the rows, for each second of the streams."""

    def reports(streams, *arguments):
        options = "--anywhere", "--snaplen", 80, "-d", "2s"
        with piped_traffic(*options, *streams.split()) as pipe:
            return weir.reports("-r", "-", "-a", 1, "--top", 30_000, *arguments, stdin=pipe)

    return reports


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("side", FLOODS)
def test_a_million_new_flows_a_second_hide_nothing_else(seconds_of, engine, side):
    target = side.split("/")[0]
    established = f"heavy:flows=50,packets=100,dst={target}"
    streams = f"{FLOODS[side]}packets=2000000 {BYSTANDERS} {QUIET_SCAN} {established}"
    reports = seconds_of(streams, "--engine", engine)

    assert len(reports) == 2
    for second, report in enumerate(reports):
        assert (report["exact"], report["exact_except"]) == (False, [side])
        assert_nothing_vanishes(report)
        rows = flows_of(report)
        assert {key: rows[key] for key in rows if key[2] == 10000} == bystander_flows(second)
        assert [rows[key] for key in rows if key[2] == 443] == [(1, HEAVY_FRAME)] * 50
        assert report["flows"]["count"] == pytest.approx(1_010_000, rel=0.1)

    flood, scan = reports[0]["suspects"]
    assert (flood["host"], flood.get("network", flood["host"])) == (target, side)
    assert flood["kind"] == ("address-scan" if side == WORM else "flood-target")
    assert flood["count"] == pytest.approx(1_000_000, rel=0.35)
    assert (scan["host"], scan["count"]) == ("198.19.100.1", 150)
    assert scan["evidence"].startswith("150 ports on 1 host; 150 probes refused")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("floods", "sides"),
    [
        ("syn-flood: syn-flood:dst=198.19.255.77,", [VICTIM, "198.19.255.77"]),
        ("syn-flood: worm:", [WORM, VICTIM]),
        ("syn-flood:repeats=5,", [VICTIM]),
        ("syn-flood:ip=6,", [as_ipv6(VICTIM)]),
        ("syn-flood:ip=6,dst=198.19.255.0,targets=256,", [as_ipv6("198.19.255.0") + "/120"]),
    ],
)
def test_floods_of_other_shapes_are_isolated_too(seconds_of, config_file, engine, floods, sides):
    streams = " ".join(flood + "packets=400000" for flood in floods.split())
    config = config_file("topn_ip 20\nmax_flows 16000\n")
    reports = seconds_of(f"{streams} {BYSTANDERS}", "-f", config, "--engine", engine)

    assert [report["exact_except"] for report in reports] == [sides, sides]
    for second, report in enumerate(reports):
        rows = flows_of(report)
        honest = {key: rows[key] for key in rows if key[1].startswith("198.18.")}
        assert honest == bystander_flows(second)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_flood_with_no_narrow_side_makes_no_promise(report_of, small_tables, engine):
    streams = "syn-flood:packets=200000,dst=96.0.0.0,targets=1000000000 heavy port-scan"
    report = report_of(streams, *small_tables, "--engine", engine)
    assert not report["exact"]
    assert "exact_except" not in report
    assert_nothing_vanishes(report)
    assert_heavy_flows_lead(report)
    assert verdicts(report) == {SCANNER: "port-scan"}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_second_after_a_flood_is_exact(seconds_of, config_file, engine):
    streams = f"syn-flood:packets=500000,duration=1s {BYSTANDERS} port-scan:ports=50,dst={VICTIM}"
    reports = seconds_of(streams, "-f", config_file("topn_ip 20\n"), "--engine", engine)
    assert [report["exact"] for report in reports] == [False, True]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("version", [4, 6])
def test_a_busy_link_is_exact_by_default(report_of, engine, version):
    """Each flow comes back only after all the others, which no cache can follow."""
    busy = f"flows:flows=300000,packets=900000,duration=1s,ip={version}"
    more = "new-flows:first=300000,packets=700000,start=1s,duration=3s"
    report = report_of(f"{busy} {more}", "--engine", engine)
    assert report["exact"]
    assert report["flows"]["count"] == 1_000_000
    assert report["flows"]["unattributed"]["packets"] == 0
    assert {row["packets"] for row in report["flows"]["top"]} == {3}
