"""Speed and memory on capture files."""

import os
import re
import time
from pathlib import Path

from harness import WEIR, parse_reports, traffic_file
from results import Table
from rig import MONITOR_CPU, Figures, Rig, finish, pinned
from workloads import EVERYTHING

PACKETS = 2_000_000


def measured_run(rig: Rig, *command: object) -> tuple[Figures, str]:
    """Through time(1), since a child of this process would inherit its peak memory."""
    began = time.monotonic()
    process = rig.link.receiver.start("time", "--format", "%M", *command)
    cpu = finish(process)
    figures = {
        "Elapsed, s": time.monotonic() - began,
        "CPU, s": cpu,
        "Peak resident, MiB": int(process.stderr.split()[-1]) / 1024,
    }
    return figures, process.stdout


def _weir_reading(rig: Rig, path: Path) -> tuple[Figures, int]:
    config = rig.file("weir.conf", EVERYTHING)
    figures, output = measured_run(rig, WEIR, "dump", "--format", "json", "-f", config, "-r", path)
    return figures, parse_reports(output)[0]["total"]["packets"]


def _softflowd_reading(rig: Rig, path: Path) -> tuple[Figures, int]:
    figures, output = measured_run(rig, "softflowd", "-d", "-c", "none", "-m", 65536, "-r", path)
    return figures, int(re.findall(r"Packets processed: (\d+)", output)[0])


def _office(rig: Rig) -> Table:
    seconds = f"{rig.scaled(100)}s"
    path = traffic_file(rig.folder / "office", "-d", seconds, "--snaplen", 128, "office:load=2000")
    commands = {
        "weir dump": (WEIR, "dump", "-r", path),
        "weir dump, on one CPU": pinned(MONITOR_CPU, WEIR, "dump", "-r", path),
        "tcpdump with one filter": ("tcpdump", "-n", "-r", path, "-w", os.devnull, "port 9"),
    }
    figures = rig.compare(commands, lambda name: measured_run(rig, *commands[name])[0])
    path.unlink()
    return Table.of("An office's file", figures)


def files(rig: Rig) -> list[Table]:
    """An ordinary file and two floods, against softflowd; and an office's file, against tcpdump"""
    packets = rig.scaled(PACKETS)
    flood = [f"syn-flood:packets={packets * 4 // 5}", f"worm:packets={packets // 5}"]
    streams = {
        "10,000 flows": [f"flows:packets={packets},flows=10000,proto=mixed"],
        "Flood in 2 s": ["-d", "2s", *flood],
        "Flood in 10 s": ["-d", "10s", *flood],
    }
    paths = {
        name: traffic_file(rig.folder / f"{index}.pcap", "--anywhere", *words)
        for index, (name, words) in enumerate(streams.items())
    }
    readers = {"weir": _weir_reading, "softflowd": _softflowd_reading}
    cases = {f"{name}: {by}": (paths[name], readers[by]) for name in paths for by in readers}

    def measure(case: str) -> Figures:
        path, reader = cases[case]
        figures, counted = reader(rig, path)
        assert counted == packets, f"{case} counted {counted}"
        return figures

    table = Table.of("File and reader", rig.compare(cases, measure))
    for path in paths.values():
        path.unlink()
    return [table, _office(rig)]
