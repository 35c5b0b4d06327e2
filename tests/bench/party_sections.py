"""What names and owners cost, and how often the owner is right."""

import contextlib
import json
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from costs import Meter
from harness import WEIR, Link, Process, parse_reports
from harness.cgroup import Cgroup
from harness.pump import pumping
from monitors import Dump
from parties.situations import SITUATIONS
from parties.stage import Stage
from results import Table
from rig import MONITOR_CPU, SENDER_CPU, Figures, Rig, pinned
from workloads import DEFAULT, EVERYTHING

TRANSFER = 1 << 30
TRAFFIC = {
    "Campus": "campus",
    "Campus, with answers": "campus --frames dns",
    "Spoofed SYNs": "spoof",
}


def names(rig: Rig) -> list[Table]:
    """Everything on, without names and with them"""

    def measure(name: str) -> Figures:
        with pumping(rig.link, *TRAFFIC[name].split()) as pump:
            meter = Meter(rig, pump)
            first, *on, last = (
                meter.weir(Dump(EVERYTHING + more)) for more in ("", "names\n", "names\n", "")
            )
        assert bool(on[0].watch.reports[0]["sites"]) == ("dns" in TRAFFIC[name])
        without = (first.total + last.total) / 2
        return {
            "Without, ns": without,
            "With: kernel, ns": statistics.mean(cost.kernel for cost in on),
            "User space, ns": statistics.mean(cost.user for cost in on),
            "% of without": 100 * statistics.mean(cost.total for cost in on) / without,
        }

    return [Table.of("Traffic", rig.compare(TRAFFIC, measure))]


@contextlib.contextmanager
def _dumping(rig: Rig, start: list[str], link: Link, *words: object) -> Iterator[Process]:
    config = rig.file("weir.conf", DEFAULT)
    dump = WEIR, "dump", "--json", "-d", "1h", "--top", 1000, "-f", config, "-i", link.rx
    with Process(*start, *pinned(MONITOR_CPU, *dump, *words)) as process:
        yield process.wait_for("listening on")
        process.stop()


def owners(rig: Rig) -> list[Table]:
    """iperf3 from a watched host, without owners and with them"""
    link = Link(rig.namespace(), rig.namespace()).connect()
    cgroup = rig.enter_context(Cgroup())
    client = *cgroup.running(), *link.receiver.command(), "iperf3", "-c", link.sender_ip, "--json"

    def seconds(way: list[str], *words: str) -> float:
        with _dumping(rig, cgroup.watching(link.receiver), link, *words) as dump:
            with Process(*pinned(SENDER_CPU, *client, "-n", TRANSFER, *way)) as transfer:
                result = json.loads(transfer.wait().stdout)
        assert ("iperf3" in dump.stdout) == bool(words)
        return float(result["end"]["sum_received"]["seconds"])

    def measure(name: str) -> Figures:
        way = ["-R"] * (name == "Receiving")
        off, on = [], []
        for _ in range(1 if rig.quick else 4):
            off.append(seconds(way))
            on += [seconds(way, "--owners"), seconds(way, "--owners")]
            off.append(seconds(way))
        without, with_them = (8e-9 * TRANSFER / statistics.median(times) for times in (off, on))
        return {
            "Without, Gbit/s": without,
            "With, Gbit/s": with_them,
            "% of without": 100 * with_them / without,
        }

    server = pinned(SENDER_CPU, "iperf3", "-s", "-B", link.sender_ip, "--forceflush")
    with link.sender.start(*server).wait_for("listening"):
        return [Table.of("The host is", rig.compare(["Sending", "Receiving"], measure))]


def _nethogs_verdict(trace: str, stage: Stage, port: int) -> str:
    """It gives no ports, so it is judged by which of the situation's processes it names."""
    rows = re.findall(r"^.*/(\d+)/\d+\t(\S+)\t(\S+)$", trace, re.MULTILINE)
    named = {int(pid) for pid, sent, received in rows if float(sent) + float(received) > 0}
    owner = stage.owner_of(port)
    if owner and owner["pid"] in named:
        return "right"
    if stage.player_of(port) in named:
        return "wrong"
    return "unknown" if owner else "right"


def situations(rig: Rig) -> list[Table]:
    """Who is named in each of the tests' situations, by weir and by nethogs"""
    with Cgroup() as cgroup, tempfile.TemporaryDirectory() as folder:
        stage = Stage(rig.namespace, cgroup, Path(folder))
        link, host = stage.link, stage.link.receiver
        with (
            _dumping(rig, cgroup.watching(host), link, "--owners") as hooks,
            _dumping(rig, host.command(), link, "--owners") as polling,
            host.start("stdbuf", "-oL", "nethogs", "-t", "-C", "-v", 2, link.rx) as nethogs,
        ):
            nethogs.wait_for("Refreshing", 2)
            stage.play()
            nethogs.wait_for("Refreshing", nethogs.stdout.count("Refreshing") + 2)
        columns = [stage.judge(*parse_reports(dump.stdout)) for dump in (hooks, polling)]
        columns.append(
            {
                SITUATIONS[port][0]: _nethogs_verdict(nethogs.stdout, stage, port)
                for port in SITUATIONS
            }
        )
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    for verdict in "right", "wrong":
        rows.append([f"**In all, {verdict}**", *(list(c.values()).count(verdict) for c in columns)])
    return [Table(["Situation", "weir", "weir, polling", "nethogs"], rows)]
