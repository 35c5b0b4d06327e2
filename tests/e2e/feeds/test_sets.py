"""Several files, folders and compression."""

import gzip
import json
import os
import random
import resource
import signal
import subprocess

import pytest

from harness import flows_of, parse_reports, run, write_pcap
from harness.oracles import tshark_counts
from harness.packets import tcp_frame, udp_frame
from harness.program import start_of, total_of

A, B = "198.18.0.1", "198.19.0.2"
PACKERS = "gzip", "zstd", "xz", "bzip2", "lz4"
SCAN = [(port / 10, tcp_frame(A, 40000, B, port, "S")) for port in range(1, 121)]

pytestmark = pytest.mark.sanitize


def packed(packer, data):
    return subprocess.run([packer, "-c"], input=data, capture_output=True, check=True).stdout


def counts(report):
    return {key: value for key, value in report.items() if key not in ("sources", "interfaces")}


@pytest.fixture
def folder(tmp_path):
    """One scan in files as tcpdump -W 3 -z gzip leaves them, once it has come round again."""
    (tmp_path / "ring").mkdir()
    for name, part in ("t1", SCAN[:40]), ("t2", SCAN[40:80]), ("t0", SCAN[80:]):
        write_pcap(tmp_path / "ring" / name, part)
    run("gzip", tmp_path / "ring/t1")
    return tmp_path / "ring"


def test_rotated_files_are_one_capture(weir, folder, tmp_path):
    whole = weir.report("-r", write_pcap(tmp_path / "whole", SCAN))
    assert [(s["kind"], s["count"]) for s in whole["suspects"]] == [("port-scan", 120)]
    (folder / ".t3.partial").write_text("what rsync is still copying")
    each = [word for name in ("t2", "t0", "t1.gz") for word in ("-r", folder / name)]
    for words in ["-r", folder], each, ["-r", folder, *each]:
        assert counts(weir.report(*words)) == counts(whole)


def test_files_that_overlap_are_merged_as_by_mergecap(weir, tmp_path):
    chance = random.Random(1)
    paths = []
    for number in range(5):
        times = sorted(number * 7 + chance.random() * 20 for _ in range(200))
        frames = [(time, udp_frame(A, chance.randrange(1, 99), B, 9)) for time in times]
        paths.append(write_pcap(tmp_path / f"tap{number}", frames))
    run("mergecap", "-w", tmp_path / ".merged", *paths)
    expected = weir.reports("-r", tmp_path / ".merged", "-a", 2)
    assert list(map(counts, weir.reports("-r", tmp_path, "-a", 2))) == list(map(counts, expected))
    assert len(expected) > 20 and sorted(expected, key=start_of) == expected


def test_a_damaged_file_is_named_and_the_rest_are_read(weir, folder):
    (folder / "t2").write_bytes((folder / "t2").read_bytes()[:-80])
    (folder / "notes.txt").write_text("These are from the core switch.")
    (folder / "t3").touch()
    report = weir.report("-r", folder)
    assert report["total"]["packets"] == 118 and len(report["warnings"]) == 3
    for said in "t2 is cut short after packet 38", "notes.txt is not a pcap", "t3 is empty":
        assert any(said in warning for warning in report["warnings"])


def test_what_gives_no_capture_at_all_is_an_error(weir, folder, tmp_path):
    def error(*words, status=1):
        return weir.run("dump", *words, status=status).stderr

    assert "t9: No such file" in error("-r", folder, "-r", folder / "t9")
    assert "-r a.pcap -r b.pcap" in error("-r", folder / "t0", folder / "t2", status=2)
    (tmp_path / "other").mkdir()
    assert "no files in it" in error("-r", tmp_path / "other")
    for name in "ab":
        (tmp_path / "other" / name).write_text("not a capture, though long enough")
    assert "none of the 2 files" in error("-r", tmp_path / "other")


def test_files_joined_by_cat_are_read_whole(weir, tmp_path):
    parts = [
        write_pcap(tmp_path / "a", SCAN[:30]),
        write_pcap(tmp_path / "b", SCAN[30:60], order=">", nanoseconds=True),
        tmp_path / "c.pcapng",
        write_pcap(tmp_path / "d", [(time, frame[14:]) for time, frame in SCAN[90:]], 101),
    ]
    run("editcap", write_pcap(tmp_path / "c", SCAN[60:90]), parts[2])
    (tmp_path / "all").write_bytes(b"".join(part.read_bytes() for part in parts))
    report = weir.report("-r", tmp_path / "all")
    assert total_of(report) == (120, 90 * 54 + 30 * 40) and report["warnings"] == []


@pytest.fixture
def large(tmp_path):
    chance = random.Random(1)
    frames = [udp_frame(A, n % 7 + 1, B, 9, chance.randbytes(600)) for n in range(7)] * 1500
    return write_pcap(tmp_path / "plain", frames)


@pytest.mark.parametrize("packer", PACKERS)
def test_every_compression_gives_the_plain_report(weir, tmp_path, packer):
    plain = write_pcap(tmp_path / "plain", SCAN)
    data = plain.read_bytes()
    (tmp_path / "packed").write_bytes(packed(packer, data[:999]) + packed(packer, data[999:]))
    report = weir.report("-r", tmp_path / "packed", "--top", 999)
    assert counts(report) == counts(weir.report("-r", plain, "--top", 999))
    with subprocess.Popen([packer, "-c", plain], stdout=subprocess.PIPE) as pipe:
        assert counts(weir.report("-r", "-", "--top", 999, stdin=pipe.stdout)) == counts(report)
    if packer == "gzip":
        assert (total_of(report), flows_of(report)) == tshark_counts(plain)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_compressed_file_gives_the_report_so_far(weir, large, packer):
    data = large.read_bytes()
    large.write_bytes(packed(packer, data[:5_000_000]) + packed(packer, data[5_000_000:])[:-40])
    report = weir.report("-r", large)
    packets = report["total"]["packets"]
    assert f"cut short after packet {packets};" in report["warnings"][0]
    assert (5_000_000 - 65_536) // 658 <= packets < 10_500


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("fault", ["magic", "middle", "stump", "foreign"])
def test_a_bad_second_member_is_told_of(weir, tmp_path, packer, fault):
    """The first ends between two packets, so that only the compression can tell."""
    data = write_pcap(tmp_path / "a", SCAN).read_bytes()
    first, rest = data[: 24 + 60 * 70], data[24 + 60 * 70 :]
    second = bytearray(packed(packer, rest))
    if fault == "foreign":
        second = packed("xz" if packer == "gzip" else "gzip", rest)
    elif fault == "stump":
        del second[3:]
    else:
        second[0 if fault == "magic" else len(second) // 2] ^= 0x10
    (tmp_path / "a").write_bytes(packed(packer, first) + second)
    log = weir.run("dump", "-r", tmp_path / "a").stderr
    assert "a is damaged after packet" in log or "a is cut short after packet" in log


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
def test_zeros_without_end_are_damage_at_once(weir, tmp_path, form):
    run("editcap", "-F", form, write_pcap(tmp_path / "a", SCAN), tmp_path / "b")
    zeros = packed("zstd", bytes(20 << 20)) * 1024
    (tmp_path / "c").write_bytes(packed("zstd", (tmp_path / "b").read_bytes()) + zeros)
    report = weir.report("-r", tmp_path / "c", "-c", 999)
    assert report["total"]["packets"] == 120 and "damaged after packet 120" in report["warnings"][0]


def overlapping(folder, files, packer=bytes):
    """Each has a packet in each of three seconds."""
    folder.mkdir()
    for number in range(files):
        frames = [(second + number / files, udp_frame(A, 1, B, 9)) for second in range(3)]
        path = write_pcap(folder / str(number), frames)
        path.write_bytes(packer(path.read_bytes()))
    return folder


def descriptors(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


def test_files_that_overlap_are_all_read_or_the_status_is_1(weir, tmp_path):
    folder = overlapping(tmp_path / "taps", 500, gzip.compress)
    reports = weir.reports("-r", folder, "-a", 1, **descriptors(1024, 2048))
    assert [(r["total"]["packets"], r["warnings"]) for r in reports] == [(500, [])] * 3
    result = weir.run("dump", "-r", folder, status=1, **descriptors(1024, 1024))
    assert "ulimit -n" in result.stderr and not result.stdout


def test_a_signal_is_obeyed_while_files_are_being_opened(weir, tmp_path):
    def begin_with_a_signal():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)

    folder = overlapping(tmp_path / "taps", 3000)
    result = weir.run("dump", "--json", "-r", folder, preexec_fn=begin_with_a_signal)
    assert "interrupted" in result.stderr
    assert sum(report["total"]["packets"] for report in parse_reports(result.stdout)) < 3000


@pytest.mark.threads
def test_a_stalled_compressed_pipe_can_be_interrupted(weir, large):
    words = weir.command("dump", "--json", "-r", "-")
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as dump:
        # Stored blocks, so that the pipe takes it only once weir is reading.
        dump.stdin.write(gzip.compress(large.read_bytes(), 0)[:-999])
        dump.stdin.flush()
        dump.send_signal(signal.SIGINT)
        assert json.loads(dump.stdout.read())["total"]["packets"] > 5000
    assert dump.returncode == 0
