"""What earlier releases stored opens whole. See stored/README."""

import itertools
import os
import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import WEIR, morning, parse_reports, run, write_pcap
from harness.pcap import START

HERE = Path(__file__).parent
ARCHIVES = sorted((HERE / "stored").glob("*.tar.xz"))
BEFORE_DIGESTS, *WITH_DIGESTS = ARCHIVES


def only(*archives):
    return pytest.mark.parametrize("old", archives, indirect=True, ids=lambda path: path.name)


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def old(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    return tmp_path


def go_on(weir, old, config=HERE / "golden/weir.conf"):
    """Today's sensor stores one more period, in the third hour."""
    capture = write_pcap(old / "new.pcap", morning.frames(7200))
    weir.run("run", "-r", capture, "-f", config, "-o", old / "sensor")


def within(new, old):
    """`new` without the keys that `old` lacks."""
    if isinstance(new, dict):
        return {key: within(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and len(new) == len(old):
        return list(map(within, new, old))
    return new


def check_reports(weir, old, *, more):
    asked = {old / "reports.json": []} | {p: ["--host", p.name] for p in (old / "hosts").iterdir()}
    assert len(asked) > 10
    for path, words in asked.items():
        before = parse_reports(path.read_text())
        now = weir.reports("-o", old / "sensor", *words)
        assert len(now) == len(before) + more, path.name
        assert within(now[: len(before)], before) == before, path.name


def test_the_history_is_read_without_being_changed(weir, old):
    before = (old / "sensor/history.db").read_bytes()
    check_reports(weir, old, more=0)
    assert (old / "sensor/history.db").read_bytes() == before


def test_the_history_is_whole_after_a_sensor_goes_on_with_it(weir, old):
    go_on(weir, old)
    check_reports(weir, old, more=1)
    assert not list((old / "sensor").glob("*damaged*"))


@only(BEFORE_DIGESTS)
def test_a_history_with_a_damaged_page_is_upgraded(weir, old):
    data = bytearray((old / "sensor/history.db").read_bytes())
    data[2 * 4096 + 13] ^= 1  # In the page of `periods`, the pointer to the third row.
    (old / "sensor/history.db").write_bytes(data)
    go_on(weir, old)
    check_reports(weir, old, more=1)


def progress(old):
    """The schema, and how many periods have today's layout, how many sums there are, and how many
    periods are marked as in them."""
    with closing(sqlite3.connect(old / "sensor/history.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        (version,) = database.execute("PRAGMA user_version").fetchone()
        counts = "SELECT total(layout = 3), (SELECT count(*) FROM sums), total(summed) FROM periods"
        return version, *(database.execute(counts).fetchone() if version == 5 else ())


def lasting(weir, old):
    """The sum of the stored hours, less the events that go with their periods."""
    summed = weir.report("-o", old / "sensor", "--sum", "--top", 999, "--until", f"@{START + 7200}")
    events = [e for e in summed["events"] if e["kind"] not in ("suspect", "changed", "cleared")]
    # The next sensor ends the incidents that were open.
    return summed | {"events": events, "incidents": [row["id"] for row in summed["incidents"]]}


def test_a_kill_at_any_point_of_the_migration_loses_nothing(weir, old):
    capture = write_pcap(old / "new.pcap", morning.frames(7200))
    before, before_sum = weir.reports("-o", old / "sensor"), lasting(weir, old)
    shutil.copytree(old / "sensor", old / "untouched")
    seen = set()
    for write in itertools.count(1, 9):
        shutil.rmtree(old / "sensor")
        shutil.copytree(old / "untouched", old / "sensor")
        kill = "strace", "-f", "-o", os.devnull, f"-einject=pwrite64:signal=KILL:when={write}"
        words = "run", "-r", capture, "-f", HERE / "golden/weir.conf", "-o", old / "sensor"
        if run(*kill, WEIR, *words, status=None).returncode == 0:
            break
        assert weir.reports("-o", old / "sensor")[: len(before)] == before
        assert lasting(weir, old) == before_sum
        seen.add(progress(old))
        weir.run(*words)
        assert progress(old)[:2] == (5, len(before) + 1) and progress(old)[3] >= len(before)
        assert weir.reports("-o", old / "sensor")[: len(before)] == before
        assert lasting(weir, old) == before_sum
    # It was killed before the schema's step, and after a sum was written but before it was marked.
    assert any(state[0] < 5 for state in seen)
    assert any(state[0] == 5 and state[2] > 0 and state[3] == 0 for state in seen)


def test_periods_that_expire_at_the_upgrade_are_summed_first(weir, old):
    before = lasting(weir, old)
    assert any(event.get("trigger") for event in before["events"])
    config = old / "brief.conf"
    config.write_text(f'include "{HERE}/golden/weir.conf"\nhistory_keep 1s\n')
    go_on(weir, old, config)
    assert len(weir.reports("-o", old / "sensor")) == 1
    assert lasting(weir, old) == before


@only(*WITH_DIGESTS)
@pytest.mark.parametrize("continued", [False, True])
def test_digests_and_incidents_are_whole(weir, old, continued):
    if continued:
        go_on(weir, old)  # This merges the digests that the release had left apart.
    span = "-o", old / "sensor", "--until", f"@{START + 7200}"
    asked = {"sum.json": ["--sum", "--top", 999], "incidents.json": ["--list", "incidents"]}
    for name, words in asked.items():
        (before,) = parse_reports((old / name).read_text())
        assert any("filter" in incident for incident in before["incidents"])
        result = weir.run("dump", "--json", *span, *words)
        assert within(parse_reports(result.stdout), [before]) == [before], name
        assert "damaged" not in result.stderr
    summed = weir.report(*span, "--sum", "--top", 999)
    assert summed["hosts"] == weir.report("-r", old / "traffic.pcap", "--top", 999)["hosts"]


@only(BEFORE_DIGESTS)
@pytest.mark.parametrize("migrated", [False, True])
def test_the_history_is_summed_within_its_error(weir, old, migrated):
    if migrated:
        go_on(weir, old)
    summed = weir.report("-o", old / "sensor", "--sum", "--until", f"@{START + 7200}", "--top", 999)
    frames = [frame for start in (0, 3600, 3630) for frame in morning.frames(start)]
    direct = weir.report("-r", write_pcap(old / "all.pcap", frames), "--top", 999)
    assert summed["ip"] == direct["ip"] and len(summed["hosts"]) < len(direct["hosts"])
    rows = {row["host"]: row for row in summed["hosts"]}
    for true in direct["hosts"]:
        if true["host"] in rows:
            assert rows[true["host"]] == true
        else:
            assert true["sent"]["bytes"] + true["received"]["bytes"] <= summed["unkept"]["hosts"]
    assert summed["pairs"] and all(row["error"] > 0 for row in summed["pairs"])

    network = weir.reports("-o", old / "sensor", "--host", "198.19.0.0/24")
    whole = weir.reports("-o", old / "sensor")
    assert [report["hosts"] for report in network] == [
        [row for row in report["hosts"] if row["host"].startswith("198.19.0.")] for report in whole
    ]


def measured(rrd):
    """The five-minute rows of the first hour and a quarter, less those that are unknown."""
    span = "-s", START, "-e", START + 4500
    rows = run("rrdtool", "fetch", rrd, "AVERAGE", "-r", 300, *span).stdout.splitlines()
    return {row for row in rows if ":" in row and "nan" not in row}


def figures(page):
    """The text of each bar and table cell."""
    found = re.findall(r"<li [^>]*>(.*?)</li>|<td[^>]*>(.*?)</td>", page.read_text())
    return {re.sub(r"</?a\b[^>]*>", "", bar or cell) for bar, cell in found}


def test_baselines_and_sums_outlast_the_periods_they_came_from(weir, old):
    baselines = {rrd: measured(rrd) for rrd in (old / "sensor/rrd").rglob("*.rrd")}
    assert len(baselines) > 20 and all(baselines.values())
    go_on(weir, old)
    with closing(sqlite3.connect(old / "sensor/history.db")) as database, database:
        for table in "periods", "reports", "sums":
            database.execute(f"DELETE FROM {table} WHERE start < {(START + 7200) * 1000}")
    weir.run("report", "-o", old / "sensor", "--www", old / "new")

    assert all(rows <= measured(rrd) for rrd, rows in baselines.items())
    hours = sorted((old / "www").glob("hour-*.html"))
    assert len(hours) == 2 and len(list((old / "new").glob("hour-*.html"))) == 3
    for page in hours:
        assert len(figures(page)) > 30
        assert figures(page) <= figures(old / "new" / page.name)
