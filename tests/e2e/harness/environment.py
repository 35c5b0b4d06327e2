"""Where things are, and what this machine allows."""

import functools
import os
import subprocess
from pathlib import Path


def _folder(variable):
    return Path(os.environ[variable]).resolve() if os.environ.get(variable) else None


SOURCE = Path(__file__).resolve().parents[3]
BUILD = _folder("WEIR_BUILD") or SOURCE / "build"
WEIR = BUILD / "weir"
TRAFFIC = BUILD / "weir-traffic"
PUMP = BUILD / "weir-pump"
CAPTURES = _folder("WEIR_CAPTURES")
CAMPUS80 = SOURCE / "tests/bench/campus80.conf"
OURMON_TUPLES = SOURCE / "tests/bench/tuples.conf"
IN_CI = os.environ.get("CI") == "true"
IN_VM = bool(os.environ.get("WEIR_VM"))
HAS_TCX = tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 6)
HOOKS = ["xdp", "xdp-generic", "socket"] + ["tc"] * HAS_TCX


def scaled(count, in_vm=None):
    """A packet count: under emulation `in_vm`, by default a hundredth but at least 1000."""
    if not IN_VM:
        return count
    return min(count, max(1000, count // 100)) if in_vm is None else in_vm


def patience(seconds):
    """A time-out, stretched under emulation. The harness applies it to its own arguments."""
    return seconds * (8 if IN_VM else 1)


@functools.cache
def privileged():
    """Whether this process may make network namespaces and load BPF programs."""
    needed = sum(
        1 << bit for bit in (12, 13, 21, 38, 39)
    )  # NET_ADMIN NET_RAW SYS_ADMIN PERFMON BPF
    status = Path("/proc/self/status").read_text()
    effective = int(status.split("CapEff:")[1].split()[0], 16)
    if effective & needed != needed:
        return False
    return subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
