"""Past max_flows the lists degrade gently, and say so."""

import pytest

from harness import flows_of, traffic_file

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
def report_of(weir, tmp_path):
    """Deletes its capture at once, since it may take 100 MB."""

    def report(streams, *arguments, seed=1):
        options = "--anywhere", "--snaplen", 80, "--seed", seed
        capture = traffic_file(tmp_path / "flood.pcap", *options, *streams.split())
        try:
            return weir.report("-r", capture, *arguments)
        finally:
            capture.unlink()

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
