"""Damage costs only what is damaged. unit/history/damage_test.cpp flips far more bits."""

import contextlib
import sqlite3

import pytest

from harness import parse_reports, write_pcap
from harness.packets import tcp_frame, udp_frame
from harness.pcap import START
from harness.program import events_of, start_of

HOST, SCANNER = "198.18.0.1", "198.18.0.66"
STORED, NEXT = range(13), 20  # The digests of the last three wait for the next five minutes.


def store(weir, folder, periods, **options):
    """Period N has N + 1 packets of HOST. Periods 2 and 11 also have a scan."""
    frames = []
    for number in periods:
        frames += [(30 * number, udp_frame(HOST, 5000, "198.19.0.1", 53))] * (number + 1)
        for port in range(1, 121) if number in (2, 11) else ():
            frames.append((30 * number, tcp_frame(SCANNER, 40000, "198.19.0.9", port, "S")))
    capture = write_pcap(folder / "in.pcap", frames)
    return weir.run("run", "-r", capture, "-o", folder, **options).stderr


@pytest.fixture
def folder(weir, tmp_path):
    store(weir, tmp_path, STORED)
    return tmp_path


@contextlib.contextmanager
def opened(folder):
    with contextlib.closing(sqlite3.connect(folder / "history.db")) as database, database:
        yield database


def flip(folder, table, column, period):
    """The top bit of the middle byte, or bit 12 of a number."""
    where = f"WHERE start = {(START + 30 * period) * 1000}"
    with opened(folder) as database:
        (value,) = database.execute(f"SELECT {column} FROM {table} {where}").fetchone()
        if isinstance(value, int):
            value ^= 1 << 12
        else:
            value = bytearray(value.encode() if isinstance(value, str) else value)
            value[len(value) // 2] ^= 0x80
        database.execute(f"UPDATE {table} SET {column} = ? {where}", (value,))


def check_readers(weir, folder, periods, hit=None):
    """Each has all of `periods`, and maybe the one that was hit. Returns what they said."""
    said = weir.run("report", "-o", folder).stderr
    for words in [], ["--host", HOST], ["--sum"], ["--sum", "--host", HOST]:
        result = weir.run("dump", "--json", "-o", folder, *words)
        said += result.stderr
        reports = parse_reports(result.stdout)
        sent = sum(r["sent"]["packets"] for p in reports for r in p["hosts"] if r["host"] == HOST)
        lost = sum(number + 1 for number in periods) - sent
        assert lost == 0 or (hit is not None and lost == hit + 1), words
    return said


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("table", "column", "period", "time"),
    [
        ("digests", "tables", 12, "08:06:00"),
        ("digests", "size", 10, "08:05:00"),
        ("reports", "rows", 12, "08:06:00"),
        ("periods", "heading", 4, "08:02:00"),
        ("incidents", "json", 2, "08:01:00"),
    ],
)
def test_a_flipped_bit_costs_only_its_row(weir, folder, table, column, period, time):
    flip(folder, table, column, period)
    hit = period if table == "reports" else None
    warning = f"of 2027-01-15T{time}.000Z cannot be read"
    assert warning in check_readers(weir, folder, STORED, hit)

    log = store(weir, folder, [NEXT])
    assert warning in log or table == "reports"  # A sensor has no need to read those.
    check_readers(weir, folder, [*STORED, NEXT], hit)
    assert not list(folder.glob("*damaged*"))


def test_a_damaged_page_costs_only_its_periods(weir, folder):
    data = bytearray((folder / "history.db").read_bytes())
    with opened(folder) as database:
        leaves = "SELECT pageno, ncell FROM dbstat WHERE name = 'reports' AND pagetype = 'leaf'"
        page, rows = database.execute(leaves).fetchall()[1]
    data[(page - 1) * 4096 : page * 4096] = bytes(4096)
    (folder / "history.db").write_bytes(data)

    result = weir.run("dump", "--json", "-o", folder)
    before = [start_of(report) for report in parse_reports(result.stdout)]
    assert len(before) == len(STORED) - rows and result.stderr.count("cannot be read") == rows
    assert "set aside" in store(weir, folder, [NEXT])
    assert [start_of(r) for r in weir.reports("-o", folder)] == [*before, START + 30 * NEXT]
    assert weir.report("-o", folder, "--sum")["periods"] == len(STORED) + 1


def test_an_error_of_sql_is_not_damage(weir, folder):
    """As when the library is too old for a statement."""
    with opened(folder) as database:
        database.execute("CREATE TRIGGER t BEFORE INSERT ON reports BEGIN SELECT unknown(); END")
    assert "no such function" in store(weir, folder, [NEXT], status=1)
    assert not list(folder.glob("*damaged*"))
    assert len(weir.reports("-o", folder)) == len(STORED)


def test_files_that_were_set_aside_do_not_pile_up(weir, folder):
    old = [folder / f"history.db.damaged-2020010{day}T000000Z" for day in range(1, 5)]
    own = folder / "history.db.damaged-20190101T000000Z.keep"
    for path in *old, own:
        path.write_text("old")
    (folder / "history.db").write_text("no database, but long enough to be taken for one" * 9)
    store(weir, folder, [NEXT])
    assert [path.exists() for path in (*old, own)] == [False, False, True, True, True]
    assert len(events_of(weir.reports("-o", folder), "history")) == 1
