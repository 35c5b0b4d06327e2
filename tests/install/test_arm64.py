"""The arm64 programs under QEMU, on the history that the amd64 ones have written."""

import json

import pytest

from harness import SOURCE, run, traffic_file
from roots import package, unpack_archive

pytestmark = pytest.mark.arm64

# The guest cannot write to this machine's files, and SQLite must write beside a database.
# Its standard error is a terminal, on which weir would show its progress.
SCRIPT = """exec 2>/dev/null
    cp -a out "$TMPDIR" && here=$PWD && cd "$TMPDIR"
    for words in "" --sum "--list incidents"; do
        "$here/$0/weir" dump --format json -o out $words
    done
    "$here/$0/weir" dump --format json --all -r "$here/in.pcap" | sed "s|$here/||g"
    "$here/$0/weir" report -o out --redraw
    sha256sum out/www/*.html
"""


@pytest.mark.parametrize("programs", ["archive/bin", "package/usr/bin"])
def test_both_architectures_give_equal_figures(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weir = unpack_archive(tmp_path / "amd64", "amd64") / "bin/weir"
    unpack_archive(tmp_path / "archive", "arm64")
    run("dpkg-deb", "--extract", package("arm64"), "package")
    patterns = "heavy", "port-scan", "syn-flood:packets=100000,pps=10000"
    run(weir, "run", "-r", traffic_file("in.pcap", *patterns), "-o", "out", "-a", "2")
    run(weir, "report", "-o", "out")

    (tmp_path / "scratch").mkdir()
    native = run("env", f"TMPDIR={tmp_path}/scratch", "sh", "-ec", SCRIPT, "amd64/bin").stdout
    guest = SOURCE / "scripts/vm", "--arch", "arm64", "--kernel", "6.1"
    emulated = run(*guest, "sh", "-ec", SCRIPT, programs, timeout=900).stdout
    *periods, summed, _, counted = [json.loads(x) for x in native.splitlines() if x[0] == "{"]
    assert len(periods) == 5 and summed["suspects"]
    assert summed["total"]["packets"] == counted["total"]["packets"] == 121_000
    assert emulated.splitlines() == native.splitlines()
