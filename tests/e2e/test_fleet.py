"""--metrics against a real Prometheus, and --ipfix against a real nfcapd."""

import contextlib
import gzip
import http.client
import json
import re
import resource
import select
import signal
import socket
import struct
import time
import urllib.parse
from collections import Counter
from pathlib import Path

import pytest

from harness import SOURCE, Link, flows_of, line_of, run, traffic_file, wait_until, write_pcap
from harness.oracles import tshark
from harness.packets import arp_frame, icmp_frame, tcp_frame, udp_frame

RULES = SOURCE / "packaging/prometheus-alerts.yml"
DASHBOARD = SOURCE / "packaging/grafana-dashboard.json"
METRICS_PORT, PROMETHEUS_PORT, COLLECTOR_PORT = 9464, 9090, 4739
COLLECTOR = f"127.0.0.1:{COLLECTOR_PORT}"

CONFIG = """
bpf "ports" "dns" "udp port 53"
bpf-next "web" "port 80"
fixed_ipproto
topn_ip 20
topn_syn 20
topn_syn_wormdiff 20
trigger "busy" "ports.dns > 10 pps" after=1s
"""


def get(namespace, port, path):
    """The body, or None while nothing answers there with 200."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    with namespace.entered(), contextlib.closing(connection), contextlib.suppress(ConnectionError):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None
    return None


def scrape(namespace):
    lines = get(namespace, METRICS_PORT, "/metrics").splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}


def dns_frames(count):
    return [udp_frame("198.18.0.1", 1000 + i, "198.19.0.1", 53, size=100) for i in range(count)]


@pytest.fixture
def start_sensor(weir, open_path, config_file):
    def start(link, *words, config=CONFIG):
        folder = open_path / link.rx
        words = "-i", link.rx, "-a", 1, "-f", config_file(config), "-o", folder, *words
        return weir.start("run", *words, "--socket", f"{folder}.sock", ns=link.receiver)

    return start


def test_prometheus_sums_two_sensors_exactly(namespaces, start_sensor, tmp_path):
    hub = namespaces()
    links = [Link(namespaces(), hub, rx=f"rx{i}") for i in range(2)]
    targets = [f"127.0.0.1:{METRICS_PORT + i}" for i in range(2)]
    job = {"job_name": "weir", "scrape_interval": "500ms", "static_configs": [{"targets": targets}]}
    (tmp_path / "config").write_text(
        json.dumps({"scrape_configs": [job], "rule_files": [str(RULES)]})
    )
    hub.start(
        "prometheus",
        f"--config.file={tmp_path}/config",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{PROMETHEUS_PORT}",
    )
    for link, target, count in zip(links, targets, (3001, 4002), strict=True):
        start_sensor(link, "--metrics", target, config=CONFIG + "topn_services 5\n")
        link.send([*dns_frames(count), tcp_frame("198.18.0.1", 9, "198.19.0.1", 22, size=61)])

    def query(expression):
        body = get(hub, PROMETHEUS_PORT, "/api/v1/query?query=" + urllib.parse.quote(expression))
        return body and [float(row["value"][1]) for row in json.loads(body)["data"]["result"]]

    for expression, total in {
        "sum(weir_packets_total)": 7005,
        "sum(weir_bytes_total)": 700_422,
        'sum(weir_filter_bytes_total{set="ports",label="dns"})': 700_300,
        'sum(weir_filter_bytes_total{set="ports",label="other"})': 122,
        'sum(weir_fixed_packets_total{set="ipproto",label="udp"})': 7003,
        'sum(weir_triggers_fired_total{trigger="busy"})': 2,
    }.items():
        wait_until(lambda e=expression, t=total: query(e) == [t], f"{expression} = {total}", 60)

    text = get(hub, METRICS_PORT, "/metrics")
    run("promtool", "check", "metrics", input=text)
    for name in re.findall(r"\b(?:weir|process)_\w+", RULES.read_text() + DASHBOARD.read_text()):
        assert re.search(rf"^{name}\b", text, re.MULTILINE), name
    variables = {"$instance": ".+", "$set": "ports", "$__rate_interval": "1m"}
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$\w+", lambda name: variables[name[0]], target["expr"])
            wait_until(lambda e=expression: query(e), f"a result for {expression}")


def test_promtool_accepts_the_rules():
    assert "SUCCESS" in run("promtool", "check", "rules", RULES).stdout


def test_counters_outlast_a_reload_and_traffic_adds_no_series(link, start_sensor, config_file):
    sensor = start_sensor(link, "--metrics", f":{METRICS_PORT}")
    link.send(dns_frames(5))
    wait_until(lambda: "weir_flows" in scrape(link.receiver), "a period")
    config_file(CONFIG.replace('"web" "port 80"', '"ssh" "port 22"'))
    sensor.send_signal(signal.SIGHUP)
    line = 'weir_filter_packets_total{{set="ports",label="{}"}}'.format
    wait_until(lambda: scrape(link.receiver)['weir_events_total{kind="reload"}'], "the reload")
    wait_until(lambda: line("ssh") in scrape(link.receiver), "the new line")
    before = scrape(link.receiver)

    link.send(dns_frames(4))
    link.traffic("worm:packets=2000", "syn-flood:packets=3000")
    wait_until(lambda: scrape(link.receiver)["weir_packets_total"] == 5009, "every packet")
    after = scrape(link.receiver)
    assert (after[line("dns")], after[line("ssh")]) == (9, 0)
    assert line("web") not in after
    assert after.keys() == before.keys()


def test_a_set_without_a_remainder_has_none_in_the_metrics(weir, link, start_sensor, open_path):
    config = 'bpf "ports" "web" "port 80"\nbpf-noxtra\n'
    sensor = start_sensor(link, "--metrics", f"127.0.0.1:{METRICS_PORT}", config=config)
    link.send(dns_frames(5))
    wait_until(lambda: scrape(link.receiver)["weir_packets_total"] == 5, "the packets")
    other = scrape(link.receiver)['weir_filter_packets_total{set="ports",label="other"}']
    sensor.stop()
    reports = weir.reports("-o", open_path / link.rx)
    assert other == sum(line_of(report, "ports", "other")[0] for report in reports) == 0


SCRAPE = b"GET /metrics HTTP/1.1\r\nHost: weir\r\n"


@pytest.fixture
def served(link, start_sensor):
    """A sensor that serves its metrics on every address of the link's receiver."""
    return start_sensor(link, "--metrics", f":{METRICS_PORT}")


@pytest.fixture
def client(link):
    """Call it for a connection to the metrics that has sent the bytes."""
    with contextlib.ExitStack() as stack:

        def connect(data, host="127.0.0.1"):
            with link.receiver.entered():
                connection = socket.create_connection((host, METRICS_PORT), timeout=20)
            stack.enter_context(connection).sendall(data)
            return connection

        yield connect


def answer_on(connection):
    """The lines of the head, and the body, once the server has hung up."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(1 << 16):
            data += more
    head, _, body = data.partition(b"\r\n\r\n")
    return head.decode().split("\r\n"), body


def status_on(connection):
    """None if the server hangs up without a word."""
    line = answer_on(connection)[0][0]
    return int(line.split()[1]) if line else None


def is_closed(connection, patience=0):
    return bool(select.select([connection], [], [], patience)[0])


def test_methods_paths_and_encodings(served, client):
    for host in "127.0.0.1", "::1":
        head, body = answer_on(client(SCRAPE + b"Range: bytes=0-1,0-1\r\n\r\n", host))
        assert head[0] == "HTTP/1.1 200 OK"
        assert "Content-Type: text/plain; version=0.0.4; charset=utf-8" in head
        assert {"Connection: close", f"Content-Length: {len(body)}"} <= set(head)
        assert b"\nweir_packets_total " in body

    head, body = answer_on(client(SCRAPE + b"Accept-Encoding: br, gzip\r\n\r\n"))
    assert "Content-Encoding: gzip" in head
    assert b"\nweir_packets_total " in gzip.decompress(body)
    head, body = answer_on(client(SCRAPE.replace(b"GET", b"HEAD") + b"\r\n"))
    assert (head[0], body) == ("HTTP/1.1 200 OK", b"")
    head, body = answer_on(client(SCRAPE.replace(b"metrics", b"") + b"\r\n"))
    assert (head[0], body) == ("HTTP/1.1 404 Not Found", b"weir's metrics are at /metrics\n")
    # The answer does not wait for the body.
    head, _ = answer_on(client(SCRAPE.replace(b"GET", b"POST") + b"Content-Length: 9999\r\n\r\n"))
    assert head[0] == "HTTP/1.1 405 Method Not Allowed"
    assert "Allow: GET, HEAD" in head


def test_bad_and_long_requests_are_refused(served, client):
    """Which of them are told why depends on the release of libmicrohttpd."""
    assert status_on(client(b"\xff\x00 nonsense\r\n\r\n")) in (400, None)
    assert status_on(client(b"GET /metrics nonsense\r\n\r\n")) == 400
    assert status_on(client((SCRAPE + b"Long: ").ljust(7000, b"x") + b"\r\n\r\n")) == 200
    assert status_on(client((SCRAPE + b"Long: ").ljust(8192, b"x"))) in (431, None)
    assert status_on(client(b"GET /".ljust(8192, b"x"))) in (414, None)


def test_stuck_clients_hold_up_neither_scrapes_nor_the_exit(link, served, client):
    wait_until(lambda: "weir_flows" in scrape(link.receiver), "a period")
    tasks = Path(f"/proc/{served.pid}/task")
    threads = len(list(tasks.iterdir()))
    stuck = [client(SCRAPE) for _ in range(100)]
    wait_until(lambda: all(map(is_closed, stuck[:-32])), "the oldest to be closed", 10)
    assert not any(map(is_closed, stuck[-32:]))
    assert len(list(tasks.iterdir())) <= threads

    link.send(dns_frames(3))
    wait_until(lambda: scrape(link.receiver)["weir_packets_total"] == 3, "the packets")
    served.stop(timeout=15)


def test_a_client_that_trickles_has_30_seconds(served, client):
    began, connection = time.monotonic(), client(SCRAPE + b"Long: ")
    while not is_closed(connection, patience=0.7) and time.monotonic() - began < 45:
        connection.sendall(b"x")
    assert 30 <= time.monotonic() - began < 40


def test_a_server_out_of_descriptors_rests_and_recovers(served, client):
    def cpu_ticks():
        return sum(map(int, Path(f"/proc/{served.pid}/stat").read_text().split()[13:15]))

    usual = resource.prlimit(served.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(served.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    before, connection = cpu_ticks(), client(SCRAPE + b"\r\n")
    assert not is_closed(connection, patience=2)
    assert cpu_ticks() - before < 40
    resource.prlimit(served.pid, resource.RLIMIT_NOFILE, usual)
    assert status_on(connection) == 200


def test_the_server_leaves_signals_to_the_sensor(link, served):
    scrape(link.receiver)
    open_to_signals = [
        status
        for status in Path(f"/proc/{served.pid}/task").glob("*/status")
        if not int(status.read_text().split("SigBlk:")[1].split()[0], 16) >> signal.SIGTERM - 1 & 1
    ]
    assert len(open_to_signals) <= 1  # The thread that waits for them.


def test_a_file_name_stays_text_in_a_label(weir, namespace, tmp_path):
    capture = tmp_path / 'a"} 1\nb\\.pcap'
    run("mkfifo", capture)
    words = "-r", capture, "-o", tmp_path, "--metrics", f"127.0.0.1:{METRICS_PORT}"
    weir.start("run", *words, ns=namespace, ready=None)
    frames = [(i / 1000, frame) for i, frame in enumerate(dns_frames(1) * 30_000)]
    with open(capture, "wb") as pipe:
        pipe.write(write_pcap(tmp_path / "frames", frames).read_bytes())
        pipe.flush()
        wait_until(
            lambda: "source=" in (get(namespace, METRICS_PORT, "/metrics") or ""), "a sample"
        )
        text = get(namespace, METRICS_PORT, "/metrics")
    run("promtool", "check", "metrics", input=text)
    assert r'a\"} 1\\x0ab\\.pcap"}' in text


@pytest.mark.parametrize("option", ["--metrics", "--ipfix"])
@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:70000", "::1:80"])
def test_a_bad_address_is_refused(weir, tmp_path, option, address):
    capture = write_pcap(tmp_path / "one.pcap", dns_frames(1))
    result = weir.run("run", "-r", capture, "-o", tmp_path, option, address, status=2)
    assert "HOST:PORT" in result.stderr


def test_a_metrics_port_in_use_is_refused(weir, link, start_sensor, tmp_path):
    start_sensor(link, "--metrics", f"127.0.0.1:{METRICS_PORT}")
    capture = write_pcap(tmp_path / "one.pcap", dns_frames(1))
    words = "-r", capture, "-o", tmp_path, "--metrics", f"127.0.0.1:{METRICS_PORT}"
    assert "in use" in weir.run("run", *words, ns=link.receiver, status=1).stderr


class Nfcapd:
    def __init__(self, namespace, folder):
        self.namespace, self.folder = namespace, folder / "nfcapd"
        self.folder.mkdir()
        words = "-b", "127.0.0.1", "-p", COLLECTOR_PORT, "-w", self.folder, "-B", 4 << 20
        self.process = namespace.start("nfcapd", *words)
        wait_until(self._queued, "nfcapd's socket")

    def _queued(self):
        return self.namespace.run("ss", "-Hlun", f"sport = {COLLECTOR_PORT}").stdout.split()[1:2]

    def records(self):
        wait_until(lambda: self._queued() == ["0"], "nfcapd to read everything")
        self.process.stop()
        assert set(re.findall(r"Sequence Errors: (\d+)", self.process.stderr)) == {"0"}
        return json.loads(run("nfdump", "-R", self.folder, "-o", "json").stdout)


def collected_flows(records):
    packets, octets = Counter(), Counter()
    for row in records:
        src, dst = (row.get(f"{end}4_addr") or row[f"{end}6_addr"] for end in ("src", "dst"))
        sport, dport = (
            row.get("src_port", row.get("icmp_type")),
            row.get("dst_port", row.get("icmp_code")),
        )
        if row["proto"] == 58 and "icmp_type" not in row:
            sport, dport = divmod(dport, 256)
        packets[row["proto"], src, sport, dst, dport] += row["in_packets"]
        octets[row["proto"], src, sport, dst, dport] += row["in_bytes"]
    return {key: (packets[key], octets[key]) for key in packets}


def mixed_frames():
    for i in range(1500):
        yield tcp_frame("198.18.0.1", 1000 + i % 700, "198.19.0.1", 443, payload=bytes(i % 900))
        yield udp_frame("2001:db8::1", 1000 + i % 400, "2001:db8::2", 53, bytes(i % 300))
    yield icmp_frame("198.18.0.1", "198.19.0.1", 3, 1, bytes(28))
    yield icmp_frame("2001:db8::1", "2001:db8::2", 1, 4, bytes(48))
    yield arp_frame("198.18.0.1", "198.19.0.1")


def test_nfdump_has_each_flow_of_a_live_sensor(weir, link, start_sensor, tmp_path):
    collector = Nfcapd(link.receiver, tmp_path)
    # No list is on: the export alone must turn the flow table on.
    words = "--ipfix", COLLECTOR, "--ipfix-bytes", "frame"
    sensor = start_sensor(link, *words, config="fixed_size\n")
    link.send(mixed_frames())
    sensor.stop()

    report = weir.report("-r", write_pcap(tmp_path / "same.pcap", mixed_frames()), "--top", 5000)
    assert report["flows"]["count"] == 1102
    assert collected_flows(collector.records()) == flows_of(report)


def test_nfdump_has_the_totals_of_a_flood(weir, namespace, tmp_path, config_file):
    collector = Nfcapd(namespace, tmp_path)
    capture = traffic_file(tmp_path / "flood.pcap", "syn-flood:packets=60000", "heavy")
    config = config_file("topn_ip 20\nmax_flows 1024\n")
    words = "-r", capture, "-a", 5, "-f", config, "-o", tmp_path, "--ipfix", COLLECTOR
    weir.run("run", *words, "--ipfix-bytes", "frame", ns=namespace)

    reports, records = weir.reports("-o", tmp_path), collector.records()
    assert not reports[0]["exact"]
    for unit in "packets", "bytes":
        assert sum(row[f"in_{unit}"] for row in records) == sum(r["ip"][unit] for r in reports)


FLOODS = {  # A flood's nth frame, and its record's protocol, source and destination.
    "syn-at-host": (
        lambda n: tcp_frame(f"198.18.{n % 251}.{n % 241}", 1024 + n, "198.19.0.1", 80, size=60),
        (6, "0.0.0.0/0", "198.19.0.1/32"),
    ),
    "udp-at-network": (
        lambda n: udp_frame(
            f"10.{n % 251}.{n % 241}.1", 53, f"198.19.7.{n % 256}", n, bytes(n % 9)
        ),
        (17, "0.0.0.0/0", "198.19.7.0/24"),
    ),
    "from-ipv6-host": (
        lambda n: udp_frame("2001:db8::5", 4000, f"2001:{n + 1:x}::1", 123, bytes(n % 9)),
        (17, "2001:db8::5/128", "::/0"),
    ),
}


@pytest.mark.parametrize("shape", FLOODS)
def test_a_floods_record_has_its_narrow_side(weir, namespace, tmp_path, config_file, engine, shape):
    frame, expected = FLOODS[shape]
    capture = write_pcap(tmp_path / "flood.pcap", [(n / 2000, frame(n)) for n in range(4000)])
    collector = Nfcapd(namespace, tmp_path)
    words = "-r", capture, "--engine", engine, "-f", config_file("max_flows 256\n"), "-o", tmp_path
    weir.run("run", *words, "--ipfix", COLLECTOR, ns=namespace)

    def network(row, end):
        return f"{row.get(f'{end}4_addr') or row[f'{end}6_addr']}/{row[f'{end}_mask']}"

    records = collector.records()
    flood = max(records, key=lambda row: row["in_packets"])
    assert flood["proto"] == expected[0] and flood["in_packets"] > 3000
    assert (network(flood, "src"), network(flood, "dst")) == expected[1:]
    assert {row["proto"] for row in records} == {expected[0]}
    lengths = tshark(capture, "-Tfields", "-eip.len", "-eipv6.plen").split()
    ipv6_headers = 40 * len(lengths) * ("ipv6" in shape)
    assert sum(row["in_bytes"] for row in records) == sum(map(int, lengths)) + ipv6_headers


def exported_records(namespace, folder, export):
    """What tshark finds in the messages that `export()` causes, as rows of RECORD_FIELDS."""
    with namespace.entered():
        collector = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    messages = []
    with collector, contextlib.suppress(BlockingIOError):
        collector.bind(("127.0.0.1", COLLECTOR_PORT))
        export()
        while True:
            messages.append(collector.recv(2000, socket.MSG_DONTWAIT))
    frames = [udp_frame("198.18.0.1", 1, "198.18.0.2", COLLECTOR_PORT, m) for m in messages]
    fields = (f"-ecflow.{name}" for name in RECORD_FIELDS)
    text = run(
        "tshark", "-nr", write_pcap(folder / "ipfix.pcap", frames), "-Tfields", *fields
    ).stdout
    columns = (
        [cell.split(",") for cell in line.split("\t")] for line in text.splitlines() if line.strip()
    )
    return [tuple(map(int, row)) for message in columns for row in zip(*message, strict=True)]


RECORD_FIELDS = "inputint", "sampling_interval", "packets", "octets", "layer2_octet_delta_count"


@pytest.mark.parametrize("hook", ["xdp", "socket"])
@pytest.mark.parametrize("kind", ["frame", "default"])
def test_records_have_an_interface_a_rate_and_both_sizes(link, start_sensor, tmp_path, kind, hook):
    frames = [
        udp_frame("198.18.0.1", 1, "198.19.0.1", 9, size=60),  # 28 bytes of IP, and padding.
        udp_frame("198.18.0.1", 1, "198.19.0.1", 9, bytes(100), tags=[7, 8]),
        udp_frame("198.18.0.1", 1, "198.19.0.1", 9, size=400),
        tcp_frame("2001:db8::1", 1, "2001:db8::2", 9, payload=bytes(10)),
    ]

    def export():
        words = "--ipfix", COLLECTOR, "--hook", hook, *["--ipfix-bytes", kind] * (kind == "frame")
        sensor = start_sensor(link, *words)
        link.send(frames)
        sensor.stop()

    records = exported_records(link.receiver, tmp_path, export)
    assert {record[:2] for record in records} == {(link.receiver.interface("rx0")["ifindex"], 1)}
    totals = [sum(record[column] for record in records) for column in (2, 3, 4)]
    assert totals == [4, 694 if kind == "frame" else 28 + 128 + 28 + 70, 694]


def test_ip_bytes_add_up_in_a_flood(weir, namespace, tmp_path, config_file, engine):
    capture = traffic_file(tmp_path / "flood.pcap", "-d", "1s", "syn-flood:packets=20000", "heavy")
    words = "run", "-r", capture, "-f", config_file("max_flows 256\n"), "-o", tmp_path
    words += "--engine", engine, "--ipfix", COLLECTOR, "--ipfix-bytes", "ip"
    records = exported_records(namespace, tmp_path, lambda: weir.run(*words, ns=namespace))
    lengths = tshark(capture, "-Tfields", "-eip.len").split()
    assert len(records) < 1000
    assert sum(record[3] for record in records) == sum(map(int, lengths))


def test_a_dead_collector_is_one_event_and_gets_templates_on_its_return(link, start_sensor):
    sensor = start_sensor(link, "--ipfix", COLLECTOR, "--metrics", f"127.0.0.1:{METRICS_PORT}")
    link.send(dns_frames(500))
    wait_until(lambda: scrape(link.receiver)["weir_ipfix_lost_records_total"], "a lost period")

    with link.receiver.entered():
        collector = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    with collector:
        collector.bind(("127.0.0.1", COLLECTOR_PORT))
        collector.settimeout(30)
        for _ in range(2):
            message = collector.recv(2000)
            assert struct.unpack_from("!HH12xH", message) == (10, len(message), 2)
        sensor.wait_for("flows are going to").stop()
    assert sensor.stderr.count("flows are not exported") == 1
