"""Options, `weir dump` and its formats."""

import contextlib
import csv
import fcntl
import io
import json
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import termios

import pytest

from harness import BUILD, SOURCE, line_of, morning, parse_reports, wait_until, write_pcap
from harness.packets import icmp_frame, tcp_frame, udp_frame
from harness.terminal import Terminal

COMMANDS = "top", "dump", "run", "check"
LONG_IPV6 = "2001:db8:1234:5678:9abc:def0:1234:5678"


@pytest.fixture
def trace(open_path):
    """Ten seconds: a download, DNS over IPv6, a ping, and a scan of 200 ports."""
    frames = [tcp_frame("198.19.0.1", 443, "198.18.0.1", 50000, "A", bytes(946))] * 100
    frames += [udp_frame(LONG_IPV6, 40000, "2001:db8::53", 53, bytes(38))] * 10
    frames += [icmp_frame("198.18.0.1", "198.19.0.1", 8, payload=bytes(58))]
    frames += [tcp_frame("198.19.6.6", 999, "198.18.0.9", 1 + port, "S") for port in range(200)]
    return write_pcap(open_path / "trace.pcap", frames, gap=10 / (len(frames) - 1))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("dmp", "did you mean dump?"),
        ("-r f dump", "the command comes first"),
        ("dump --fromat json", "did you mean --format?"),
        ("dump --metrics :1", "it belongs to weir run"),
        ("dump -r", "-r"),
        ("dump -r ''", "empty"),
        ("dump -f a -f b", "only once"),
        ("dump -r f --format xml", "table, json, csv or monlite"),
        ("dump -r f --list flow.top", "did you mean flows.top?"),
        ("dump -r f --top 100001", "from 0 to 100000"),
        ("dump -r f --host gateway", "not an IPv4 or IPv6 address"),
        ("dump -r f -a 1500ms", "whole number of seconds"),
        ("dump -r f -a 0", "more than 0"),
        ("dump -i lo -d soon", "-d: "),
        ("dump -r f -i lo", "-r cannot go with -i"),
        ("dump -r f --hook tc", "-r cannot go with --hook"),
        ("dump -r f -d 1", "-r cannot go with -d"),
        ("dump -i lo -i lo", "named twice"),
        ("dump -i lo --engine kernel", "--engine needs -r"),
        ("dump -i lo --drop", "--drop needs --mirror"),
        ("dump --mirror", "--mirror needs -i"),
        ("dump -i lo --mirror --direction out", "only incoming"),
        ("dump --socket s port 53", "--socket cannot go with an expression"),
        ("dump --last 5s -r f", "--last cannot go with -r"),
        ("dump --since 2h", "--since needs -o"),
        ("dump -r f -o d", "-o cannot go with -r"),
        ("dump -r f --format monlite --list hosts", "every list"),
        ("dump -r f -f /dev/null --list syn", 'add "topn_syn 20"'),
        ("dump -r f -e web", "web"),
        ("dump -r f -e a:b=tcp", "colon"),
        ("dump -r f -e 'a=tcp port'", "-e a: "),
        ("dump -r f tcp port", "syntax error"),
    ],
)
def test_a_bad_command_line(weir, words, cause):
    result = weir.run(*shlex.split(words), status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_version_and_help(weir):
    assert re.fullmatch(r"weir \d+\.\d+\.\d+ \(commit \S+\)\n", weir.run("--version").stdout)
    assert all(f"\n  {name} " in weir.run("--help").stdout for name in (*COMMANDS, "report"))
    for command in COMMANDS:
        text = weir.run("help", command).stdout
        assert f"weir {command}" in text.split("Examples:")[1]
        assert max(map(len, text.splitlines())) <= 80


def options_of(weir, command):
    heads = re.findall(r"^ +(-\S+(?: --\S+)?)", weir.run(command, "--help").stdout, re.MULTILINE)
    return set(re.findall(r"--?[A-Za-z][a-z-]*", " ".join(heads))) | {"-h", "--help"}


@pytest.mark.parametrize("command", [*COMMANDS, "report"])
def test_every_option_is_documented_and_completed(weir, command):
    options = options_of(weir, command)
    assert len(options) > 3
    page = re.sub(r"\\f[BIR]", " ", (BUILD / "weir.8").read_text().replace(r"\-", "-"))
    assert options <= set(re.findall(r"(?<![\w-])--?[A-Za-z][a-z-]*", page))
    assert completions(command, "-") == options


def completions(*words):
    script = f"""source {shlex.quote(str(SOURCE))}/packaging/weir.bash
        COMP_WORDS=(weir {shlex.join(words)}) COMP_CWORD={len(words)}
        _weir; echo "${{COMPREPLY[@]}}" """
    return set(subprocess.check_output(["bash", "-c", script], text=True).split())


def test_every_list_is_documented_and_completed(weir):
    refusal = weir.run("dump", "--list", "?", status=2).stderr
    lists = set(re.split(", | or ", refusal.split("Choose ")[1].strip()))
    assert completions("dump", "--list", "") == lists
    assert all(f"`{name}`" in (SOURCE / "docs/reference/output.md").read_text() for name in lists)


def test_extra_lines_and_the_trailing_expression(weir, trace):
    report = weir.report("-e", "big=len >= 1000", "-e", "six=ip6", "not", "icmp", "-r", trace)
    assert report["total"]["packets"] == 310
    assert line_of(report, "cli", "big") == (100, 100_000)
    assert line_of(report, "cli", "six") == (10, 1000)
    assert line_of(report, "cli", "other") == (200, 10_800)


def test_json_has_the_promised_keys(weir, trace):
    report = weir.report("-r", trace, "--top", 1)
    assert (report["schema"], report["sources"], report["exact"]) == (1, [str(trace)], True)
    assert (report["start"], report["seconds"]) == ("2027-01-15T08:00:00.000Z", 10.0)
    nothing = {"dropped": 0, "malformed": 0, "blocked": 0}
    assert report["total"] == {"packets": 311, "bytes": 111_900} | nothing
    assert report["flows"]["count"] == 203
    assert report["flows"]["rest"] == {"packets": 211, "bytes": 11_900}
    assert report["flows"]["top"] == [
        {"proto": 6, "src": "198.19.0.1", "sport": 443, "dst": "198.18.0.1", "dport": 50000}
        | {"packets": 100, "bytes": 100_000}
    ]
    assert report["ports"]["udp"] == [
        {"port": 53, "bytes": 1000, "as_source": 0, "as_destination": 10}
    ]
    assert report["scans"]["tcp_ports"] == [{"host": "198.19.6.6", "count": 200}]
    assert report["worms"] == {"total": 1, "home": 0, "other": 1}
    assert [(row["host"], row["kind"]) for row in report["suspects"]] == [
        ("198.19.6.6", "port-scan")
    ]


def test_json_leaves_out_lists_that_are_off_or_not_picked(weir, trace):
    lists = {"flows", "hosts", "ports", "syn", "scans", "icmp_errors", "suspects", "worms", "irc"}
    assert not lists & set(weir.report("-r", trace, "-f", "/dev/null"))
    picked = weir.report("-r", trace, "--list", "scans.ports")
    assert not {"sets", "flows", "hosts", "syn", "suspects"} & set(picked)
    assert picked["scans"] == {"ports": weir.report("-r", trace)["scans"]["ports"]}


def csv_rows(weir, *arguments):
    return list(csv.DictReader(io.StringIO(weir.run("dump", "--format", "csv", *arguments).stdout)))


def as_cells(row):
    return {
        key: " ".join(map(str, value)) if isinstance(value, list) else str(value)
        for key, value in row.items()
    }


def test_csv_holds_what_json_does(weir, trace):
    report = weir.report("-r", trace)
    assert csv_rows(weir, "-r", trace) == [as_cells(row) for row in report["flows"]["top"]]
    (suspect,) = csv_rows(weir, "-r", trace, "--list", "suspects")
    assert list(suspect)[:5] == ["host", "kind", "evidence", "count", "network"]
    filled = {key: cell for key, cell in suspect.items() if cell not in ("", "0")}
    assert [filled] == [as_cells(row) for row in report["suspects"]]
    hosts = {row["host"]: row for row in csv_rows(weir, "-r", trace, "--list", "hosts")}
    assert hosts["198.19.0.1"]["sent.packets"] == "100"


def test_csv_of_periods_has_one_header_and_times(weir, trace):
    rows = csv_rows(weir, "-r", trace, "-a", 5, "--list", "sets", "-e", "@all=len > 0")
    mine = [row for row in rows if row["label"] == "'@all"]
    assert [row["start"][17:19] for row in mine] == ["00", "05", "10"]
    assert sum(int(row["packets"]) for row in mine) == 311


@pytest.mark.parametrize("columns", [None, 80])
def test_the_default_table_says_what_is_wrong_and_then_who(weir, open_path, config_file, columns):
    config = (SOURCE / "examples/weir.conf").read_text() + 'network "desks" 198.18.0.0/24\n'
    path = write_pcap(open_path / "a.pcap", morning.frames())
    words = "dump", "-r", path, "-f", config_file(config + "home 198.18.0.0/16\n")
    if columns:
        command = weir.command(*words)
        with contextlib.closing(Terminal(command, open_path / "view", (columns, 99))) as view:
            table = view.wait().screen().rstrip()
    else:
        table = weir.run(*words).stdout
    titles = re.findall(r"^([A-Z][\w-]+)(?: \(.*)?$", table, re.MULTILINE)
    assert titles == ["SUSPECTS", "Devices", "Networks", "Sites", "Conversations", "Filter-sets"]
    alarms = table[table.index("\nSUSPECTS") : table.index("\nDevices")]
    assert len(table.replace(alarms, "").splitlines()) <= 45
    assert ":443" in table and not re.search(r":4\d{4}\b", table) and "mail" not in table


def test_the_whole_table(weir, trace):
    table = weir.run("dump", "-r", trace, "--all").stdout
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert "Total 311 packets, 112 kB: 89.5 kbit/s, 31.1 pps" in lines
    assert "198.19.0.1:443 198.18.0.1:50000 tcp https 100 100k 80.0k 89.4%" in lines
    assert f"[{LONG_IPV6}]:40000 [2001:db8::53]:53 udp domain 10 1.00k 800 0.9%" in lines
    assert "(the rest) 183 9.88k 7.91k 8.8%" in lines
    assert table.index("SUSPECTS") < table.index("198.19.6.6") < table.index("Filter-sets")
    assert "\x1b" not in table

    flows = weir.run("dump", "-r", trace, "--list", "flows.top", "--top", 50).stdout
    rows = flows.split("\n\n")[1].splitlines()[1:]
    assert len(rows) == 52
    assert len(set(map(len, rows))) == 1


def test_a_reader_that_leaves_ends_it_quietly(weir, trace):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert weir.run("dump", "-r", trace, stdout=closed).stderr == ""


def test_a_full_disk_is_a_failure(weir, trace):
    with open("/dev/full", "wb") as full:
        assert "No space left" in weir.run("dump", "-r", trace, stdout=full, status=1).stderr


def test_a_warning_is_printed_once(weir, trace):
    result = weir.run("dump", "-r", trace, "-a", 1, "--format", "json", "-e", "no=tcp and udp")
    assert result.stderr.count("never match") == 1
    assert all("never match" in report["warnings"][0] for report in parse_reports(result.stdout))


def interrupted_after_progress(weir, trace, *words):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    options = {"stdin": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    process = weir.start(*words, "-r", "-", ready=None, **options)
    stream, shown = process.popen.stdin, bytearray()
    stream.write(trace.read_bytes())
    stream.flush()

    def shows_progress():
        if waiting(screen):
            shown.extend(os.read(screen, 4096))
        return b"weir: reading" in shown and not waiting(stream)

    wait_until(shows_progress)
    process.stop(signal.SIGINT)
    for descriptor in screen, terminal:
        os.close(descriptor)
    return process


def test_a_slow_stream_shows_progress_and_an_interrupt_still_reports(weir, trace):
    dump = interrupted_after_progress(weir, trace, "dump", "--format", "json")
    assert json.loads(dump.stdout)["total"]["packets"] == 311


def test_a_sensor_on_a_slow_stream_shows_progress_too(weir, trace, open_path):
    interrupted_after_progress(weir, trace, "run", "-o", open_path / "out", "-a", "1h")
    assert "pkts: caught:311 " in (open_path / "out/mon.lite").read_text()


def waiting(file):
    return struct.unpack("i", fcntl.ioctl(file, termios.FIONREAD, bytes(4)))[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_live_dump_with_a_report(weir, link, number):
    dump = weir.start("dump", "-i", link.rx, "-d", "1h", "--format", "json", ns=link.receiver)
    link.send([udp_frame("198.18.0.1", 1, "198.19.0.1", 9)] * 7)
    assert json.loads(dump.stop(number).stdout)["total"]["packets"] == 7


def test_a_signal_that_comes_before_the_first_wait_still_brings_a_report(weir, link):
    def leave_pending():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)

    report = weir.report("-i", link.rx, "-d", "1h", ns=link.receiver, preexec_fn=leave_pending)
    assert report["total"]["packets"] == 0


def test_live_periods_begin_with_the_listening(weir, link):
    reports = weir.reports("-i", link.rx, "-a", 1, "-d", 2, ns=link.receiver)
    assert len(reports) == 2
    assert reports[0]["seconds"] >= 1
    assert reports[0]["seconds"] + reports[1]["seconds"] >= 2


def test_a_packet_count_ends_a_live_dump(weir, link):
    dump = weir.start("dump", "-i", link.rx, "-c", 5, "--format", "json", ns=link.receiver)
    link.send([udp_frame("198.18.0.1", 1, "198.19.0.1", 9)] * 5)
    assert json.loads(dump.wait().stdout)["total"]["packets"] == 5


def test_without_a_source_it_takes_the_default_route_quietly(weir, link):
    link.connect().receiver.ip(f"route add default via {link.sender_ip}")
    dump = weir.start("dump", "-d", "1h", "udp", ns=link.receiver)
    assert f"weir: listening on {link.rx} (" in dump.stderr
    assert link.receiver.interface(link.rx)["promiscuity"] == 0
    dump.stop()


def test_ourmons_start_line(weir, link, config_file, open_path):
    monlite, config = open_path / "out.lite", config_file("fixed_size")
    ourmon = "-a", 30, "-s", 256, "-t", 1000, "-f", config, "-i", link.rx, "-I", "lo", "-m", monlite
    sensor = weir.start("run", *ourmon, "--socket", open_path / "s", ns=link.receiver)
    sensor.stop()
    assert "-s has no effect" in sensor.stderr
    assert sensor.stderr.count("listening on") == 2
    assert "pkts: caught:0 : drops:0: caught2:0 : drop2:0\nfixed_size: " in monlite.read_text()


def test_following_a_sensor_gives_whole_periods(weir, link, open_path):
    socket = open_path / "s"
    weir.start("run", "-i", link.rx, "-o", open_path, "--socket", socket, ns=link.receiver)
    reports = weir.reports("--socket", socket, "-a", 1, "-d", 2, "--list", "hosts")
    assert [report["sources"] for report in reports] == [[link.rx]] * 2
    assert sum(report["seconds"] for report in reports) >= 1.5
