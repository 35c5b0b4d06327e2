"""`weir report`: its baselines as rrdtool reads them, and its pages."""

import math
import os
import re
import shutil

import pytest

from harness import SOURCE, WEIR, Weir, run, write_pcap
from harness.clock import WrongClock
from harness.packets import tcp_frame, udp_frame
from harness.sensor import Sensor
from harness.site import Page, baseline, follow_every_link, log_rows

HOUR, DAY, PERIOD = 3600, 86400, 600
STOPPED = range(2 * DAY, 2 * DAY + 6 * HOUR)
OUTBREAK = range(4 * DAY + 2 * HOUR, 4 * DAY + 8 * HOUR)
INFECTED = [f"198.18.7.{host}" for host in range(1, 13)]

SETS = 'bpf "ports" "web" "tcp port 443"\nbpf-next "dns" "port 53"\nbpf-next "smb" "port 445"\n'
LISTS = """
home 198.18.0.0/16
fixed_ipproto
topn_ip 20
topn_port 20
topn_syn 20
topn_syn_wormdiff 20
topn_scans 20
trigger "outbreak" "ports.smb > 100 pps" after=1s
"""


def week_of_traffic():
    """A daily rhythm, six hours without a sensor, and a worm that takes a host each half hour."""
    web = [tcp_frame(f"198.19.0.{i}", 443, f"198.18.1.{i}", 50000) for i in range(1, 9)]
    dns = udp_frame("198.18.1.1", 5353, "198.19.0.53", 53)
    probes = {
        host: [tcp_frame(host, 4000, f"198.19.9.{i}", 445, "S") for i in range(60)]
        for host in INFECTED
    }
    for time in range(0, 7 * DAY, PERIOD):
        if time in STOPPED:
            continue
        busy = 1.2 + math.sin(time / DAY * 2 * math.pi)
        yield from ((time, frame, int(3000 * busy * (i + 1))) for i, frame in enumerate(web))
        if time in OUTBREAK:
            for host in INFECTED[: 1 + (time - OUTBREAK.start) // 1800]:
                yield from ((time + 1, frame) for frame in probes[host])
        yield time + PERIOD - 0.001, dns, 6000


def replay(weir, folder, frames, config, period=PERIOD, name="traffic.pcap"):
    (folder / "weir.conf").write_text(config)
    capture = write_pcap(folder / name, frames)
    weir.run("run", "-r", capture, "-a", period, "-f", folder / "weir.conf", "-o", folder)


def steady(first, end):
    """100 bytes a second to port 53."""
    frame = udp_frame("198.18.1.1", 5353, "198.19.0.53", 53)
    return [(time + part, frame, 1500) for time in range(first, end, 30) for part in (0, 29.999)]


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    replay(Weir(), folder, week_of_traffic(), "sysname edge1\n" + SETS + LISTS)
    Weir().run("report", "-o", folder)
    return folder


def test_every_link_leads_to_a_page_and_every_page_is_linked(week):
    pages = follow_every_link(week / "www")
    assert sum(page.startswith("hour-") for page in pages) == 7 * 24 - 6
    assert sum(page.startswith("day-") for page in pages) == 8


def test_each_graph_is_on_the_front_page_and_leads_to_four_spans(week):
    front = Page(week / "www/index.html")
    for name in "traffic", "packets", "flows", "worms", "set-ports", "fixed-ipproto":
        assert f'<h3><a href="{name}.html">' in front.markup
        page = Page(week / f"www/{name}.html")
        for span in "day", "week", "month", "year":
            assert 'class="line" d="M' in page.graph(f'[^"]*, last {span}')


def test_the_pages_show_the_outbreak(week):
    peaks = baseline(week / "rrd/worms/total.rrd", 1800, 0, 7 * DAY, "MAX")
    assert {time: count for time, (count, _) in peaks.items() if count > 0} == {
        time: 1 + i for i, time in enumerate(OUTBREAK[::1800])
    }

    # On an axis of 0 to 12, the line climbs in twelve steps to the top, and falls back.
    path = re.findall(
        r'class="line" d="([^"]*)', Page(week / "www/worms.html").graph("Worm hosts, last week")
    )[-1]
    steps = [(int(x) * 1800, int(y)) for x, y in re.findall(r"H(\d+)V(\d+)", path)]
    heights = [round(400 * (1 - hosts / 12)) for hosts in [*range(1, 13), 0]]
    assert steps == list(zip([*OUTBREAK[::1800], OUTBREAK.stop], heights, strict=True))

    cells = [attrs for tag, attrs in Page(week / "www/summaries.html").tags if tag == "a"]
    marked = [cell["href"] for cell in cells if "alarm" in cell.get("class", "")]
    assert marked == [f"hour-2027-01-19T{hour}.html" for hour in range(10, 16)]
    for name in "signatures.html", marked[-1], "day-2027-01-19.html":
        text = Page(week / "www" / name).text
        assert all(f"{host} " in text for host in INFECTED) and "[445,100]" in text
    assert INFECTED[0] not in Page(week / "www/day-2027-01-18.html").text
    captures = list(week.glob("captures/*.pcap"))
    assert captures
    assert all(capture.name in Page(week / "www/events.html").text for capture in captures)


def test_a_stopped_sensor_is_a_gap(week):
    rates = baseline(week / "rrd/set-ports/dns.rrd", 1800, 0, 7 * DAY)
    assert [time for time, (_, rate) in rates.items() if math.isnan(rate)] == list(STOPPED[::1800])
    assert {rate for _, rate in rates.values() if not math.isnan(rate)} == {6000 / PERIOD}
    graph = Page(week / "www/set-ports.html").graph("ports, last week")
    assert re.findall(r'class="gap" x="(\d+)" width="(\d+)"', graph) == [("96", "12")]


def test_lines_come_and_go_and_the_baseline_outlasts_the_history(weir, tmp_path):
    old = SETS + 'bpf "gone" "all" "ip"\nhistory_keep 10m\n'
    new = 'bpf "ports" "udp" "udp"\nbpf-next "dns" "port 53"\nhistory_keep 10m\n'
    for config, start in (old, 0), (new, 600):
        replay(weir, tmp_path, steady(start, start + 600), config, period=30)
        weir.run("report", "-o", tmp_path)

    def rates(label):
        rows = baseline(tmp_path / f"rrd/set-ports/{label}.rrd", 300, 0, 1200).values()
        return [None if math.isnan(rate) else rate for _, rate in rows]

    assert len(weir.reports("-o", tmp_path)) == 20
    assert rates("dns") == [100] * 4
    assert rates("udp") == [None, None, 100, 100]
    assert rates("web") == [0, 0, None, None]
    assert "set-gone.html" in follow_every_link(tmp_path / "www")


def test_updates_in_steps_give_the_pages_of_one_update(weir, tmp_path):
    for first, end in (0, 990), (990, 1020), (1020, 1020), (1020, 4200):
        if first < end:
            replay(weir, tmp_path, steady(first, end), SETS + LISTS, period=30)
        weir.run("report", "-o", tmp_path)
    weir.run("report", "-o", tmp_path, "--www", tmp_path / "once", f"--rrd={tmp_path}/rrd2")
    for page in (tmp_path / "once").iterdir():
        assert page.read_text() == (tmp_path / "www" / page.name).read_text(), page.name
    assert "360 kB" in Page(tmp_path / "www/hour-2027-01-15T08.html").text


def test_no_link_leads_to_an_hour_that_has_lost_its_page(weir, tmp_path):
    early = steady(0, 60) + steady(3 * HOUR + 600, 3 * HOUR + 660) + steady(5 * HOUR, 5 * HOUR + 60)
    replay(weir, tmp_path, early, SETS, period=30)
    for time in 8 * DAY - HOUR, 8 * DAY + HOUR, 8 * DAY + 4 * HOUR, 9 * DAY:
        replay(weir, tmp_path, steady(time, time + 60), SETS, period=30)
        weir.run("report", "-o", tmp_path)
        pages = follow_every_link(tmp_path / "www")
        assert ("hour-2027-01-15T08.html" in pages) == (time < 8 * DAY)


def test_only_what_is_due_is_redrawn(weir, tmp_path):
    def redrawn(first, end, *words):
        for page in tmp_path.glob("www/*"):
            page.write_text("old")
        replay(weir, tmp_path, steady(first, end), SETS, period=30)
        weir.run("report", "-o", tmp_path, *words)
        return {page.name for page in tmp_path.glob("www/*") if page.read_text() != "old"}

    everything = redrawn(0, 3900)
    old_hour = "hour-2027-01-15T08.html"
    assert everything - redrawn(3900, 3930) == {
        old_hour,
        "traffic.html",
        "packets.html",
        "set-ports.html",
    }
    assert everything - redrawn(3930, 4200) == {old_hour}
    assert redrawn(4200, 4230, "--redraw") == everything


def test_a_few_seconds_of_history_make_a_graph(weir, tmp_path):
    frames = [(i / 10, udp_frame("198.18.1.1", 5353, "198.19.0.53", 53)) for i in range(40)]
    replay(weir, tmp_path, frames, SETS, period=30)
    weir.run("report", "-o", tmp_path)
    assert 'class="line" d="M' in Page(tmp_path / "www/index.html").graph("ports, last 5 minutes")


def legend_of(page, title):
    """{line: [latest, average, peak]}"""
    table = page.markup.split(f'aria-label="{title}"')[1].split("</table>")[0]
    rows = re.findall(r'<tr><th class="[^"]*">([^<]*)</th>(.*)</tr>', table)
    return {label: re.findall(r"<td>([^<]*)</td>", cells) for label, cells in rows}


def test_two_minutes_are_in_every_legend(weir, tmp_path):
    replay(weir, tmp_path, steady(0, 120), SETS, period=30)
    weir.run("report", "-o", tmp_path)
    page = Page(tmp_path / "www/set-ports.html")
    for span in "day", "week", "month", "year":
        assert legend_of(page, f"ports, last {span}")["dns"] == ["800"] * 3
    assert "800 bit/s" in page.text


def test_an_outbreak_is_in_the_legends_before_its_step_ends(weir, tmp_path):
    probes = [
        tcp_frame(host, 4000, f"198.19.9.{i}", 445, "S") for host in INFECTED for i in range(30)
    ]
    frames = steady(0, 3600 + 23 * 60) + [(time, p) for time in (3700, 3800) for p in probes]
    replay(weir, tmp_path, sorted(frames, key=lambda frame: frame[0]), SETS + LISTS, period=30)
    weir.run("report", "-o", tmp_path)
    page = Page(tmp_path / "www/worms.html")
    for span in "day", "week", "month", "year":
        assert legend_of(page, f"Worm hosts, last {span}")["total"][2] == "12"


def test_a_short_last_period_inflates_nothing(weir, tmp_path):
    replay(weir, tmp_path, steady(0, 600) + steady(600, 630)[:1], SETS + LISTS, period=30)
    weir.run("report", "-o", tmp_path)
    for name in "index.html", "top.html", "set-ports.html":
        rates = re.findall(r"([\d.]+) (k?)bit/s", Page(tmp_path / "www" / name).text)
        assert rates and all(float(rate) * (1000 if kilo else 1) <= 1200 for rate, kilo in rates)


def test_lists_leave_out_rows_that_count_nothing(weir, tmp_path):
    replay(weir, tmp_path, steady(0, 60), "topn_icmperror 20\n", period=30)
    assert weir.reports("-o", tmp_path)[-1]["icmp_errors"][0]["score"] == 0
    weir.run("report", "-o", tmp_path)
    page = Page(tmp_path / "www/top.html")
    assert "ICMP errors" in page.text and "198.18.1.1" not in page.text


def test_of_very_many_lines_one_that_bursts_is_drawn(weir, tmp_path):
    config = 'bpf "many" "quiet" "port 9"\n' + "".join(
        f'bpf-next "l{i}" "port 53"\n' for i in range(50)
    )
    frames = [
        *steady(0, 300),
        (300, udp_frame("198.18.1.1", 9, "198.19.0.9", 9)),
        *steady(300, 600),
    ]
    replay(weir, tmp_path, frames, config, period=30)
    weir.run("report", "-o", tmp_path)
    page = Page(tmp_path / "www/set-many.html")
    assert "quiet" in legend_of(page, "many, last day") and "36 of 52 lines" in page.text


def test_the_pages_of_hosts_are_bounded_and_keep_the_busiest(weir, tmp_path):
    def frame(number):
        return udp_frame(f"2001:db8::{number:x}:7", 9, "2001:db8::1", 9)

    frames = [(number / 10, frame(number + 1), 100 + number % 1000) for number in range(9000)]
    replay(weir, tmp_path, frames, "topn_ip 5\n", period=30)
    weir.run("report", "-o", tmp_path)
    page = Page(tmp_path / "www/hosts-7.html")
    sizes = re.findall(r"Sent ([\d.]+) (k?)B in 1 packet", page.text)
    assert len(sizes) == 999 and min(float(size) for size, kilo in sizes if not kilo) == 989
    assert "1,000 busiest other hosts" in page.text


def test_an_empty_capture_makes_no_site(weir, tmp_path):
    replay(weir, tmp_path, [], SETS)
    assert "is empty" in weir.run("report", "-o", tmp_path, status=1).stderr
    assert not (tmp_path / "www").exists()


def test_every_page_says_that_the_sensor_has_stopped_until_it_is_back(weir, link, open_path):
    def pages_with_notice(seconds_later):
        clock.set(seconds_later)
        weir.run("report", "-o", open_path / "out", env=clock.environment)
        pages = list((open_path / "out/www").glob("*.html"))
        return sum("sensor has stopped" in page.read_text() for page in pages) / len(pages)

    clock = WrongClock(open_path)
    sensor = Sensor(weir, link, open_path, SETS, "-a", 1, out=open_path / "out")
    sensor.stores(2)
    sensor.process.stop()
    assert [pages_with_notice(seconds) for seconds in (0, 9000)] == [0, 1]
    assert re.search(r"Gaps 2 h 3[01] min", Page(open_path / "out/www/index.html").text)
    assert (
        "gap Nothing has been counted since then" in log_rows(open_path / "out/www/index.html")[0]
    )
    assert pages_with_notice(0) == 0
    assert "Gaps 0" in Page(open_path / "out/www/index.html").text


def test_an_hour_outlasts_its_periods_and_its_events(weir, tmp_path):
    config = SETS + LISTS + 'history_keep 10m\ntrigger "any" "total > 0.5 pps" after=1s\n'
    for start in range(0, 1800, 360):
        replay(weir, tmp_path, steady(start, start + 360), config, period=30)
        weir.run("report", "-o", tmp_path, "--redraw")
    text = Page(tmp_path / "www/hour-2027-01-15T08.html").text
    assert re.search(r"198.18.1.1\s+180 kB", text) and "lower bounds" not in text
    assert "08:00:00" in text and "any trigger on" in text


def test_text_stays_text(weir, tmp_path):
    config = 'bpf "index" "other" "len < 5 or len > 9 && udp"\n' + LISTS.replace(
        "ports.smb", "total"
    )
    replay(weir, tmp_path, steady(0, 600), config, period=30, name="<img src=x onerror='a'>{}.pcap")
    weir.run("report", "-o", tmp_path)
    for name in follow_every_link(tmp_path / "www"):
        assert "img" not in [tag for tag, _ in Page(tmp_path / "www" / name).tags]
    page = Page(tmp_path / "www/set-index.html")
    assert "<img src=x onerror='a'>{}.pcap" in page.text
    assert "len < 5 or len > 9 && udp" in page.text


def test_long_names_have_pages_and_baselines_of_their_own(weir, tmp_path):
    long, fitting = "я" * 46, "я" * 40 + "abcde"  # A byte of these takes three in a file's name.
    config = f'bpf "{long}" "{long}a" "udp"\nbpf-next "{long}b" "tcp"\nbpf-next "{fitting}" "ip"\n'
    replay(weir, tmp_path, steady(0, 600), config + f'bpf "{long}2" "x" "udp"\n', period=30)
    weir.run("report", "-o", tmp_path)
    pages = [page for page in follow_every_link(tmp_path / "www") if page.startswith("set-")]
    assert len(pages) == 2
    assert sum(f"{long}b" in Page(tmp_path / "www" / page).text for page in pages) == 1

    (kept,) = tmp_path.glob("rrd/*/" + "-d1-8f" * 40 + "abcde.rrd")  # As it always was named.
    rates = sorted(baseline(file, 300, 0, 300)[0][1] for file in kept.parent.iterdir())
    assert rates == [0, 0, 100, 100]
    kept.write_bytes(b"nonsense" * 1000)
    replay(weir, tmp_path, steady(600, 660), config, period=30)
    assert "set aside" in weir.run("report", "-o", tmp_path).stderr


@pytest.mark.kernel
def test_a_run_as_root_leaves_the_folder_to_its_owner(weir, open_path, config_file):
    (folder := open_path / "service").mkdir()
    os.chown(folder, 65534, 65534)
    for start, caps in (0, None), (600, []), (9000, None), (9600, []):
        capture = write_pcap(open_path / "in.pcap", steady(start, start + 600))
        weir.run("run", "-r", capture, "-f", config_file(SETS), "-o", folder, caps=[])
        weir.run("report", "-o", folder, caps=caps)
    assert {path.stat().st_uid for path in folder.rglob("*")} == {65534}
    assert baseline(folder / "rrd/set-ports/dns.rrd", 300, 9600, 9900)[9600][1] == 100


def test_all_that_is_made_obeys_the_umask(weir, tmp_path):
    made = "--www", tmp_path / "made/www", "--rrd", tmp_path / "made/rrd"
    for time in 0, 7200:  # The gap makes weir keep a copy of the baselines.
        frames = [(time, udp_frame("198.18.0.1", 1, "198.19.0.1", 9))]
        weir.run("run", "-r", write_pcap(tmp_path / "in.pcap", frames), "-o", tmp_path)
        weir.run("report", "-o", tmp_path, *made, umask=0o027)
    assert list(tmp_path.glob("made/rrd/.kept/*/*/*.rrd"))
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("made/**/*")} == {0o640, 0o750}


def test_damaged_baselines_are_set_aside(weir, tmp_path):
    replay(weir, tmp_path, steady(0, 600), SETS, period=30)
    weir.run("report", "-o", tmp_path)
    for name in "set-ports/web.rrd", "state.db":
        (tmp_path / "rrd" / name).write_bytes(b"nonsense" * 1000)
    assert weir.run("report", "-o", tmp_path).stderr.count("set aside") == 2
    assert len(list(tmp_path.glob("rrd/**/*.damaged-*Z"))) == 2
    assert baseline(tmp_path / "rrd/set-ports/web.rrd", 300, 0, 600) == {0: (0, 0), 300: (0, 0)}


@pytest.mark.kernel
def test_it_runs_from_a_read_only_copy(weir, tmp_path, open_path):
    replay(weir, tmp_path, steady(0, 600), SETS, period=30)
    copy = open_path / "copy"
    copy.mkdir()
    os.chmod(shutil.copy(tmp_path / "history.db", copy), 0o444)
    assert "--rrd" in weir.run("report", "-o", copy, caps=[], status=1).stderr
    weir.run("report", "-o", copy, "--www", open_path / "www", "--rrd", open_path / "rrd", caps=[])
    assert "set-ports.html" in follow_every_link(open_path / "www")


def test_the_command_line(weir, tmp_path):
    assert "--www" in weir.run("report", "--help").stdout
    assert '"--wwww"' in weir.run("report", "--wwww", status=2).stderr
    assert '"stray"' in weir.run("report", "-o", tmp_path, "stray", status=2).stderr
    assert weir.run("report", "--version").stdout == weir.run("--version").stdout
    for words in ["-o"], ["-o", ""], ["-o", tmp_path, "--www=", "--redraw"]:
        assert "needs the name of a folder" in weir.run("report", *words, status=2).stderr
    for words in [f"-o{tmp_path}"], [f"--out={tmp_path}"], ["-o", tmp_path / "x", "-o", tmp_path]:
        assert f"{tmp_path}/history.db" in weir.run("report", *words, status=1).stderr
    assert "there is no" in weir.run("report", "-o", tmp_path, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_only_the_report_program_links_librrd():
    assert "librrd" in run("ldd", WEIR.with_name("weir-report")).stdout
    assert "librrd" not in run("ldd", WEIR).stdout


def test_systemd_accepts_the_units(tmp_path, systemd_analyze):
    for unit in SOURCE.glob("packaging/weir-report.*"):
        text = unit.read_text().replace("/usr/bin/", f"{WEIR.parent}/")
        (tmp_path / unit.name).write_text(text)
    result = systemd_analyze("verify", "--man=no", *tmp_path.iterdir())
    assert "weir-report" not in result.stderr
