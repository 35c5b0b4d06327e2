"""`weir dump -o` with --sum and -a, against sums that are worked out from the packets."""

import contextlib
import csv
import math
import random
import sqlite3
from collections import Counter, defaultdict
from ipaddress import ip_address, ip_network

import pytest

from harness import Weir, night, parse_reports, run, write_pcap
from harness.packets import tcp_frame, udp_frame
from harness.pcap import START, write_pcapng
from harness.program import start_of
from harness.sensor import Sensor

CONFIG = """
bpf "ports" "dns" "port 53"
bpf-next "web" "port 443"
topn_conversations 10
topn_ip 10
topn_pairs 10
topn_port 10
topn_syn 10
"""
LISTS = "hosts", "pairs", "ports.udp", "flows.top", "conversations"


def host(number):
    return f"198.18.{number >> 8}.{number & 255}" if number % 7 else f"2001:db8::{number + 1:x}"


def traffic(seed, slots, hosts):
    """(time, source, port, destination, port, size): exactly that many hosts in each five minutes,
    some of which stay."""
    chance = random.Random(seed)
    packets = []
    for slot in range(slots):
        servers = {False: "198.19.0.1", True: "2001:db8:1::1"}
        for number in [*range(100), *chance.sample(range(100, 3 * hosts), hosts - 102)]:
            client = host(number)
            for _ in range(8 if number < 100 else 1):
                ends = [(client, 1024 + number), (servers[":" in client], chance.choice([53, 443]))]
                chance.shuffle(ends)
                time = 300 * slot + chance.randrange(300_000) / 1000
                packets.append((time, *ends[0], *ends[1], chance.randrange(100, 1500)))
    return sorted(packets)


def capture_of(path, packets):
    return write_pcap(path, [(time, udp_frame(*flow), size) for time, *flow, size in packets])


def store(folder, packets, config=CONFIG, *words):
    (folder / "weir.conf").write_text(config)
    capture = capture_of(folder / "in.pcap", packets)
    Weir().run("run", "-r", capture, "-f", folder / "weir.conf", "-o", folder, *words)
    return folder


def span(since, until):
    return "--since", f"@{START + since}", "--until", f"@{START + until}"


def truth_of(packets, since=0, until=math.inf):
    """The bytes of every row of each of LISTS."""
    truth = defaultdict(Counter)
    for time, src, sport, dst, dport, size in packets:
        if since <= time < until:
            for name, key in (
                *(("hosts", src), ("hosts", dst), ("ports.udp", sport), ("ports.udp", dport)),
                ("pairs", frozenset((src, dst))),
                ("flows.top", (src, sport, dst, dport)),
                ("conversations", frozenset(((src, sport), (dst, dport)))),
            ):
                truth[name][key] += size
    return truth


def rows_of(report, name):
    """{key as in truth_of: (bytes, error)}"""
    key = {
        "hosts": lambda r: r["host"],
        "pairs": lambda r: frozenset((r["host"], r["peer"])),
        "ports.udp": lambda r: r["port"],
        "flows.top": lambda r: (r["src"], r["sport"], r["dst"], r["dport"]),
        "conversations": lambda r: frozenset(
            ((r["client"], r["cport"]), (r["server"], r["sport"]))
        ),
    }[name]
    group, _, part = name.partition(".")
    rows = report[group][part] if part else report[group]
    parts = [[row, *(v for v in row.values() if isinstance(v, dict))] for row in rows]
    found = {key(p[0]): (sum(v.get("bytes", 0) for v in p), p[0].get("error", 0)) for p in parts}
    assert len(found) == len(rows)
    return found


def check_bounds(report, truth):
    """Returns the lists that had a row which is short."""
    short = set()
    for name in LISTS:
        rows = rows_of(report, name)
        assert rows.keys() <= truth[name].keys()
        for key, size in truth[name].items():
            least, error = rows.get(key, (0, report["unkept"][name]))
            assert least <= size <= least + error, (name, key)
            short |= {name} if 0 < least < size else set()
    return short


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    packets = traffic(1, slots=5, hosts=5000)
    return store(tmp_path_factory.mktemp("full"), packets), packets


@pytest.mark.parametrize(("since", "until"), [(0, 1500), (300, 600), (600, 1500), (0, 900)])
def test_5000_hosts_in_five_minutes_add_up_to_the_byte(weir, full, tmp_path, since, until):
    folder, packets = full
    part = capture_of(tmp_path / "part.pcap", [p for p in packets if since <= p[0] < until])
    for words in [], ["--top", 100_000]:
        summed = weir.report("-o", folder, "--sum", *span(since, until), *words)
        direct = weir.report("-r", part, "-f", folder / "weir.conf", *words)
        for key in "hosts", "pairs", "ip":
            assert summed[key] == direct[key]
        assert summed["counts"]["hosts"] == direct["counts"]["hosts"] >= 5000
    truth = truth_of(packets, since, until)
    assert rows_of(summed, "hosts") == {key: (size, 0) for key, size in truth["hosts"].items()}
    check_bounds(summed, truth)


@pytest.mark.parametrize(("since", "until"), [(90, 1230), (330, 420), (1470, 1500)])
def test_a_span_between_the_bounds_is_within_its_error(weir, full, since, until):
    folder, packets = full
    summed = weir.report("-o", folder, "--sum", *span(since, until), "--top", 100_000)
    assert summed["periods"] == (until - since) // 30
    check_bounds(summed, truth_of(packets, since, until))
    assert summed["unkept"]["hosts"] > 0


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("hosts", "config", "period"),
    [(7000, CONFIG, 30), (7000, CONFIG, 7), (3000, CONFIG + "max_flows 16\n", 100)],
    ids=["too many hosts", "odd periods", "too many flows"],
)
def test_past_the_bounds_the_truth_is_within_the_error(weir, tmp_path, hosts, config, period):
    packets = traffic(2, slots=3, hosts=hosts)
    store(tmp_path, packets, config, "-a", period)
    summed = weir.report("-o", tmp_path, "--sum", "--top", 100_000)
    assert "hosts" in check_bounds(summed, truth_of(packets))
    assert summed["exact"] == ("max_flows" not in config)

    text = weir.run("dump", "-o", tmp_path, "--sum", "--top", 9999, "--list=hosts", "--format=csv")
    rows = list(csv.DictReader(text.stdout.splitlines()))
    assert list(rows[0])[-3:] == ["start", "seconds", "error"]
    assert [int(row["error"]) for row in rows] == [
        r.get("error", 0) for r in summed["hosts"][:9999]
    ]
    assert "ERROR is the most" in weir.run("dump", "-o", tmp_path, "--sum", "--top", 9999).stdout


def test_a_host_that_leads_no_period_leads_the_hour(weir, tmp_path):
    packets = []
    for period in range(120):
        packets.append((30 * period, "198.18.9.9", 1, "198.19.9.9", 2, 100))
        for number in range(10 * period, 10 * period + 10):
            packets.append(
                (30 * period + 1, f"198.18.{number % 9}.{number // 9}", 1, "198.19.0.1", 2, 999)
            )
    store(tmp_path, packets)
    assert "198.18.9.9" not in weir.run("dump", "-o", tmp_path, "--json").stdout
    second = weir.report("-o", tmp_path, "--sum")["hosts"][1]
    assert second["host"] == "198.18.9.9" and second["sent"]["bytes"] == 12000


def test_a_conversation_keeps_the_client_that_opened_it(weir, tmp_path):
    """Without the SYN, the end with the lower port would be taken for the server."""
    client, server = ("198.19.0.9", 1000), ("198.18.0.1", 9000)
    frames = [(0, tcp_frame(*client, *server, "S"), 60)]
    frames += [(30 * period, tcp_frame(*server, *client), 1000) for period in range(25)]
    weir.run("run", "-r", write_pcap(tmp_path / "a.pcap", frames), "-o", tmp_path)
    (row,) = weir.report("-o", tmp_path, "--sum")["conversations"]
    assert (row["client"], row["up"]["bytes"], row["down"]["bytes"]) == (client[0], 60, 25_000)


def test_peak_and_p95_are_of_five_minute_means(weir, tmp_path):
    sizes = random.Random(3).sample(range(3000, 60_000, 300), 60)
    packets = [(300 * i + 17, host(1), 9, host(2), 53, size) for i, size in enumerate(sizes)]
    packets += [(time, host(1), 9, host(2), 443, 750) for time in range(0, 60 * 300, 100)]
    store(tmp_path, sorted([*packets, (60 * 300 - 0.001, host(1), 9, host(2), 9, 300)]))
    summed = weir.report("-o", tmp_path, "--sum")
    means = sorted(size * 8 // 300 for size in sizes)
    dns, web = summed["sets"][0]["lines"]
    assert (dns["peak"], dns["p95"]) == (means[-1], means[math.ceil(0.95 * 60) - 1])
    assert (web["peak"], web["p95"]) == (60, 60)
    assert (summed["sets"][0]["other"]["peak"], summed["sets"][0]["other"]["p95"]) == (8, 0)
    assert summed["total"]["p95"] - dns["p95"] in (60, 68)

    text = weir.run("dump", "-o", tmp_path, "--sum", "--list", "sets", "--format", "csv").stdout
    header, first, *_ = text.splitlines()
    assert header.endswith(",start,seconds,peak,p95") and first.endswith(
        f",{means[-1]},{dns['p95']}"
    )


def test_a_moment_at_the_end_makes_no_peak(weir, tmp_path):
    store(tmp_path, [(time, host(1), 9, host(2), 53, 1000) for time in range(0, 601, 10)])
    assert weir.report("-o", tmp_path, "--sum")["total"]["peak"] == 800


@pytest.fixture(scope="module")
def bad_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    (folder / "weir.conf").write_text(night.CONFIG)
    capture = write_pcapng(folder / "night.pcapng", night.frames(-10 * night.HOUR))
    Weir().run("run", "-r", capture, "-f", folder / "weir.conf", "-o", folder)
    return folder


def test_one_report_for_each_hour(weir, bad_night):
    hours = weir.reports("-o", bad_night, "-a", "1h")
    assert [start_of(hour) - START for hour in hours] == list(range(-36000, 0, 3600))
    whole = weir.report("-o", bad_night, "--sum")
    for key in "packets", "bytes", "dropped":
        assert sum(hour["total"][key] for hour in hours) == whole["total"][key] > 0
    assert [event for hour in hours for event in hour["events"]] == whole["events"]
    assert hours[4] == weir.report("-o", bad_night, "--sum", *span(-21600, -18000))
    assert hours[4]["hosts"][0]["host"] == night.SERVER
    assert len(weir.reports("-o", bad_night, "-a", "1d")) == 2

    lines = weir.run("dump", "-o", bad_night, "-a", "1h", "--host", night.SERVER).stdout
    assert [line.split()[:3] for line in lines.splitlines()[1:]] == [
        ["2027-01-15T02:00:00.000Z", "57.6", "MB"]
    ]
    # The night has scanners, so a table about another host must not deny that.
    table = weir.run("dump", "-o", bad_night, "--sum", "--host", night.SERVER).stdout
    assert f"No flood at {night.SERVER}, and no scan by it" in table


def test_a_sum_has_the_alarms_of_its_time(weir, bad_night):
    whole = weir.report("-o", bad_night, "--sum")
    assert {row["host"] for row in whole["suspects"]} == set(night.SCANNERS)
    assert len(whole["worm_hosts"]) == whole["worms"]["total"] == 300
    assert whole["incidents"] == weir.report("-o", bad_night, "--list", "incidents")["incidents"]
    assert whole["gaps"] == [{"start": "2027-01-15T04:05:00.000Z", "seconds": 3000}]
    table = weir.run("dump", "-o", bad_night, "--sum").stdout
    assert "Nothing is stored of 50 min" in table and "Events (the last 10 of" in table


def test_counts_add_up_as_in_one_window(weir, tmp_path):
    frames = []
    for period in range(12):
        for port in range(period + 1):
            frames.append((30 * period, tcp_frame(host(1), 4000, host(2), 1000 + port % 3, "S")))
            frames.append(
                (30 * period, tcp_frame(host(2), 1000, host(1), 4000, "RA" if port % 2 else "A"))
            )
    capture = write_pcap(tmp_path / "a.pcap", frames)
    weir.run("run", "-r", capture, "-o", tmp_path)
    summed, direct = weir.report("-o", tmp_path, "--sum"), weir.report("-r", capture)
    for key in "syn", "icmp_errors", "udp_errors", "scans", "ports", "flows":
        assert summed[key] == direct[key], key
    assert summed["syn"][0]["syns"] == 78


@pytest.mark.parametrize(
    "network", ["198.18.0.0/26", "198.18.0.0/15", "2001:db8::/122", "0.0.0.0/0"]
)
def test_the_rows_about_a_network(weir, tmp_path, network):
    def is_inside(*addresses):
        return any(ip_address(address) in ip_network(network) for address in addresses)

    packets = traffic(4, slots=2, hosts=150)
    store(tmp_path, packets, CONFIG.replace(" 10", " 1000"))
    truth = truth_of(packets)
    run("tcpdump", "-n", "-r", tmp_path / "in.pcap", "-w", tmp_path / "net.pcap", "net", network)
    flows = rows_of(weir.report("-r", tmp_path / "net.pcap", "--top", 9999), "flows.top")
    about = "--host", network, "--top", 9999

    direct = weir.report("-r", tmp_path / "in.pcap", "-f", tmp_path / "weir.conf", *about)
    assert rows_of(direct, "flows.top") == flows != {}
    for report in direct, weir.report("-o", tmp_path, "--sum", *about):
        assert rows_of(report, "hosts") == {
            h: (n, 0) for h, n in truth["hosts"].items() if is_inside(h)
        }
        assert rows_of(report, "pairs") == {
            p: (n, 0) for p, n in truth["pairs"].items() if is_inside(*p)
        }

    stored = Counter()
    for report in weir.reports("-o", tmp_path, *about):
        stored.update({flow: size for flow, (size, _) in rows_of(report, "flows.top").items()})
    assert stored == {flow: size for flow, (size, _) in flows.items()}


def test_restarts_and_rereading_count_nothing_twice(weir, tmp_path):
    starts = [(time, host(1), 1, host(2), 1, 100) for time in range(0, 900, 30)]
    packets = sorted(traffic(5, slots=3, hosts=300) + starts)
    for since, until in (0, 390), (390, 900), (0, 900), (120, 480):
        store(tmp_path, [packet for packet in packets if since <= packet[0] < until])
        summed = weir.report("-o", tmp_path, "--sum", "--top", 9999)
        check_bounds(summed, truth_of(packets, 0, 390 if until == 390 else 900))
        assert (summed["unkept"]["hosts"] == 0) == (since != 120)
        assert summed["warnings"] == []
    store(tmp_path, [packet for packet in packets if 45 <= packet[0] < 60])
    assert "periods overlap at" in weir.run("dump", "-o", tmp_path, "--sum").stderr


def test_digests_go_with_their_periods_and_the_hour_stays(weir, tmp_path):
    packets = traffic(6, slots=4, hosts=300)
    store(tmp_path, packets, CONFIG + "history_keep 8m\n")
    summed = weir.report("-o", tmp_path, "--sum", "--top", 9999)
    assert summed["periods"] == 40 and summed["unkept"]["hosts"] == 0
    check_bounds(summed, truth_of(packets))
    with contextlib.closing(sqlite3.connect(tmp_path / "history.db")) as database:
        assert database.execute("SELECT count(*) FROM periods").fetchone() == (17,)
        assert database.execute("SELECT sum(periods) FROM digests").fetchone() <= (17,)

    cut = weir.report("-o", tmp_path, "--sum", "--top", 9999, *span(300, 1200))
    assert 600 < start_of(cut) - START < 900
    check_bounds(cut, truth_of(packets, start_of(cut) - START))
    assert "of this span is left out" in cut["warnings"][0]
    early = weir.report("-o", tmp_path, "--sum", *span(-3600, 1200))
    assert "the history begins at" in early["warnings"][0]


def test_expired_hours_and_days_are_within_their_error(weir, tmp_path):
    """Each five minutes fit in a digest, and a day does not."""
    hours = 1, 2, 9, 17, 18, 42
    packets = [
        (time % 300 + 3600 * hours[int(time // 300)], *rest)
        for time, *rest in traffic(9, slots=len(hours), hosts=2500)
    ]
    kept, expired = tmp_path / "kept", tmp_path / "expired"
    for folder, keep in (kept, "7d"), (expired, "5m"):
        folder.mkdir()
        store(folder, packets, CONFIG + f"history_keep {keep}\n", "-a", "5m")
    direct = weir.report("-r", kept / "in.pcap", "-f", kept / "weir.conf", "--top", 9999)
    whole, summed = (weir.report("-o", f, "--sum", "--top", 9999) for f in (kept, expired))
    assert whole["hosts"] == direct["hosts"]
    assert len(weir.reports("-o", expired)) < 3 and summed["unkept"]["hosts"] > 0
    check_bounds(summed, truth_of(packets))
    assert summed["hosts"][:2] == direct["hosts"][:2] and summed["ip"] == direct["ip"]
    for key in "total", "sets", "periods", "gaps":
        assert summed[key] == whole[key]
    each_hour = weir.reports("-o", expired, "-a", "1h", "--top", 9999)
    for hour, report in zip(hours, each_hour, strict=True):
        assert "hosts" not in check_bounds(
            report, truth_of(packets, 3600 * hour, 3600 * hour + 300)
        )


@pytest.mark.parametrize("config", ["topn_ip 10\n", CONFIG], ids=["no suspects", "suspects"])
def test_a_floods_sources_push_out_no_other_host(weir, tmp_path, config):
    """Each source sends more than the quiet hosts, which connect before the flood and in it."""
    target, other = "198.19.0.1", "198.19.1.1"
    quiet = {"192.0.2.1": (5, target), "192.0.2.2": (40, other), "192.0.2.3": (41, target)}
    frames = [
        (time, frame)
        for client, (time, server) in quiet.items()
        for frame in (
            tcp_frame(client, 50000, server, 443, "S"),
            tcp_frame(server, 443, client, 50000, "SA"),
            tcp_frame(client, 50000, server, 443, "A"),
        )
    ]
    for number in range(12_000):
        source = f"198.18.{number >> 8}.{number & 255}"
        frames.append((35 + number / 300, udp_frame(source, 123, target, 4000), 480))
    frames += [(time, udp_frame(other, 1, other, 2)) for time in (3600, 3630)]
    capture = write_pcap(tmp_path / "in.pcap", sorted(frames, key=lambda frame: frame[0]))
    (tmp_path / "weir.conf").write_text(config + "history_keep 1s\n")
    weir.run("run", "-r", capture, "-f", tmp_path / "weir.conf", "-o", tmp_path)
    summed = weir.report("-o", tmp_path, "--sum", "--host", "192.0.2.0/24")
    assert {row["host"]: row["sent"]["packets"] for row in summed["hosts"]} == dict.fromkeys(
        quiet, 2
    )
    assert {row["host"]: row["peer"] for row in summed["pairs"]} == {
        client: server for client, (_, server) in quiet.items()
    }


def test_a_list_that_was_off_for_a_time_says_so(weir, tmp_path):
    packets = traffic(7, slots=2, hosts=200)
    store(tmp_path, [p for p in packets if p[0] < 390], 'bpf "old" "udp" "udp"\n')
    store(tmp_path, [p for p in packets if p[0] >= 390])
    summed = weir.report("-o", tmp_path, "--sum", "--top", 9999)
    assert check_bounds(summed, truth_of(packets)) == set(LISTS)
    assert [each["name"] for each in summed["sets"]] == ["old", "ports"]


@pytest.mark.sanitize
@pytest.mark.parametrize("column", ["json", "rows", "tables"])
def test_a_damaged_digest_gives_way_to_its_periods(weir, tmp_path, column):
    packets = traffic(8, slots=2, hosts=200)
    store(tmp_path, packets)
    with contextlib.closing(sqlite3.connect(tmp_path / "history.db")) as database, database:
        start, blob = database.execute(f"SELECT start, {column} FROM digests").fetchone()
        middle = len(blob) // 2
        blob = blob[:middle] + bytes([blob[middle] ^ 1]) + blob[middle + 1 :]
        database.execute(f"UPDATE digests SET {column} = ? WHERE start = ?", (blob, start))
    result = weir.run("dump", "-o", tmp_path, "--sum", "--json", "--top", 9999)
    assert "damaged" in result.stderr
    (summed,) = parse_reports(result.stdout)
    assert "hosts" in check_bounds(summed, truth_of(packets))


def test_a_live_sensor_is_summed_while_it_runs(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, "topn_ip 3\n", "-a", 1)
    link.traffic("--pace", "-d", "3s", "flows:packets=3000,flows=300")
    sensor.counted(3000)
    sensor.stores(2)
    summed = weir.report("-o", sensor.out, "--sum", "--top", 999)
    senders = [row["sent"]["packets"] for row in summed["hosts"] if row["sent"]["packets"]]
    assert senders == [10] * 300 and summed["gaps"] == []


def test_the_command_line(weir, bad_night):
    assert "--sum needs -o" in weir.run("dump", "--sum", "-r", "a.pcap", status=2).stderr
    assert "nor a network" in weir.run("dump", "--host", "198.18.0.0/33", status=2).stderr
    for words in ["--since", "2030-01-01"], ["--host", "192.0.2.0/24"]:
        result = weir.run("dump", "-o", bad_night, "--sum", *words)
        assert result.stdout == "" and "in that time" in result.stderr
    refusal = weir.run("dump", "-o", bad_night, "--sum", "--list", "scans.ports", status=2)
    assert "topn_port_scans" in refusal.stderr
