"""Running weir, and reading its reports."""

import atexit
import contextlib
import functools
import json
import shutil
import subprocess
import tempfile
from datetime import datetime
from pathlib import Path

from .environment import BUILD, TRAFFIC, WEIR, privileged
from .process import Process, run


@functools.cache
def _open_copy():
    """The programs, where `nobody` can reach them. On Debian 13 a home folder is private."""
    folder = Path(tempfile.mkdtemp(prefix="weir-programs-"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    for name in "weir", "weir-report":
        Path(shutil.copy(BUILD / name, folder)).chmod(0o755)
    return folder


class Weir:
    """Runs the program under test.

    `ns` is the Namespace to run in. Without one, root gets an empty namespace, so that no mistake
    can attach to the machine's own interfaces. `caps`, even if empty, runs it as `nobody` with
    only those capabilities, such as ["bpf", "net_admin"]; see the fixture `open_path`.
    """

    def __init__(self):
        self._processes = []

    def close(self):
        for process in self._processes:
            process.kill()
            print(process)  # pytest shows it if the test failed, with any sanitizer's report.

    @staticmethod
    def command(*arguments, ns=None, caps=None):
        words = [str(word) for word in (WEIR, *arguments)]
        if not privileged():
            return words
        if caps is not None:
            words[0] = str(_open_copy() / WEIR.name)
            granted = ",".join(["-all", *(f"+{name}" for name in caps)])
            identity = ["--reuid=65534", "--regid=65534", "--clear-groups"]
            words = [
                "setpriv",
                *identity,
                f"--inh-caps={granted}",
                f"--ambient-caps={granted}",
                *words,
            ]
        if ns:
            return ns.command(*words)
        # `ip netns exec` hides the machine's cgroups. So must this, where weir may look for owners.
        hide = ["--mount", "sh", "-c", 'umount -a -t cgroup2 && exec "$@"', "sh"]
        return ["unshare", "--net", *hide * bool({"top", "--owners"} & set(words)), *words]

    def run(self, *arguments, ns=None, caps=None, **options):
        """Runs to the end; checks `status`, by default 0; returns the CompletedProcess."""
        return run(*self.command(*arguments, ns=ns, caps=caps), **options)

    def reports(self, *arguments, **options):
        """The reports of `weir dump --format json ARGUMENTS`."""
        return parse_reports(self.run("dump", "--format", "json", *arguments, **options).stdout)

    def report(self, *arguments, **options):
        (only,) = self.reports(*arguments, **options)
        return only

    def start(self, *arguments, ns=None, caps=None, ready="listening on", **options):
        """Starts in the background and waits for the text `ready`, unless that is None."""
        process = Process(*self.command(*arguments, ns=ns, caps=caps), **options)
        self._processes.append(process)
        return process.wait_for(ready) if ready else process

    @contextlib.contextmanager
    def dumping(self, link, *arguments, **options):
        """`weir dump` on the link's receiving end for as long as the block runs. Afterwards the
        process has `reports`, and `report`, the last of them."""
        words = "dump", "--format", "json", "-d", "1h", "-i", link.rx, *arguments
        process = self.start(*words, ns=link.receiver, **options)
        yield process
        process.reports = parse_reports(process.stop().stdout)
        process.report = process.reports[-1]


def parse_reports(text):
    return [json.loads(line) for line in text.splitlines()]


def start_of(report):
    """In Unix seconds."""
    return datetime.fromisoformat(report["start"]).timestamp()


def events_of(reports, kind):
    return [e["text"] for report in reports for e in report["events"] if e["kind"] == kind]


def total_of(report):
    return report["total"]["packets"], report["total"]["bytes"]


def line_of(report, set_name, label):
    """(packets, bytes) of a line of a filter-set or fixed filter, or of its "other"."""
    (found,) = [
        s for s in report.get("sets", []) + report.get("fixed", []) if s["name"] == set_name
    ]
    line = ({"other": found.get("other")} | {line["label"]: line for line in found["lines"]})[label]
    return line["packets"], line["bytes"]


def flows_of(report):
    """{(proto, src, sport, dst, dport): (packets, bytes)} for the rows of flows.top."""
    return {
        (row["proto"], row["src"], row["sport"], row["dst"], row["dport"]): (
            row["packets"],
            row["bytes"],
        )
        for row in report["flows"]["top"]
    }


def packets_by_flow(report):
    return {flow: packets for flow, (packets, _) in flows_of(report).items()}


def traffic_file(path, *arguments):
    """Has weir-traffic write a capture, and returns `path`."""
    run(TRAFFIC, "-w", path, *arguments)
    return path


@contextlib.contextmanager
def piped_traffic(*arguments):
    """The same capture as a pipe, for `-r -`. So a gigabyte of it needs no disk."""
    with Process(TRAFFIC, "-w", "-", *arguments, stdout=subprocess.PIPE) as source:
        with source.popen.stdout as pipe:
            yield pipe
        source.wait()
