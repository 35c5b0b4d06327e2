"""What names and owners cost, and how often the owner is right."""

import contextlib
import itertools
import json
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import WEIR, Link, Namespace, Process, parse_reports, run
from harness.cgroup import Cgroup
from parties.situations import SITUATIONS
from parties.stage import Stage
from results import Table
from rig import MONITOR_CPU, SENDER_CPU, Figures, Rig, pinned
from workloads import DEFAULT

TRANSFER = 1 << 28


@contextlib.contextmanager
def _dumping(rig: Rig, start: list[str], link: Link, *words: object) -> Iterator[Process]:
    config = rig.file("weir.conf", DEFAULT)
    dump = WEIR, "dump", "--json", "-d", "1h", "--top", 1000, "-f", config, "-i", link.rx
    with Process(*start, *pinned(MONITOR_CPU, *dump, *words)) as process:
        yield process.wait_for("listening on")
        process.stop()


@contextlib.contextmanager
def _streaming(rig: Rig, *words: str) -> Iterator[Callable[[bool], float]]:
    """A watched host with a cgroup of its own. Gives a transfer from it or to it, in Gbit/s."""
    with contextlib.ExitStack() as stack:
        ends = (stack.enter_context(contextlib.closing(Namespace())) for _ in range(2))
        link, cgroup = Link(*ends).connect(), stack.enter_context(Cgroup())
        server = pinned(SENDER_CPU, "iperf3", "-s", "-B", link.sender_ip, "--forceflush")
        listener = stack.enter_context(link.sender.start(*server))
        client = *cgroup.running(), *link.receiver.command(), "iperf3", "-c", link.sender_ip
        transfers = itertools.count(1)

        def transfer(receives: bool) -> float:
            listener.wait_for("listening", next(transfers))
            size_and_way = "-n", TRANSFER, *["-R"] * receives
            result = json.loads(run(*pinned(SENDER_CPU, *client, "--json", *size_and_way)).stdout)
            return 1e-9 * float(result["end"]["sum_received"]["bits_per_second"])

        with _dumping(rig, cgroup.watching(link.receiver), link, *words) as dump:
            yield transfer
        assert ("iperf3" in dump.stdout) == bool(words)


def owners(rig: Rig) -> list[Table]:
    """iperf3 from a watched host, without owners and with them"""

    def measure(name: str) -> Figures:
        receives = name == "Receiving"
        with _streaming(rig) as off, _streaming(rig, "--owners") as on:
            pairs = [(off(receives), on(receives)) for _ in range(2 if rig.quick else 50)]
        return {
            "Without, Gbit/s": statistics.median(without for without, _ in pairs),
            "With, Gbit/s": statistics.median(with_them for _, with_them in pairs),
            "% of without": statistics.median(
                100 * with_them / without for without, with_them in pairs
            ),
        }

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
