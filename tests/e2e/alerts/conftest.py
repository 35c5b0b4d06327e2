import contextlib
import json
import sys

import pytest

from harness import write_pcap
from harness.sensor import captures_in

from .receiver import Receiver

HOOK = """\
import json, os, sys, time
time.sleep(float(sys.argv[2]))
with open(sys.argv[1], "a") as log:
    log.write(json.dumps({k[5:]: v for k, v in os.environ.items() if k[:5] == "WEIR_"}) + "\\n")
"""


@pytest.fixture
def receivers():
    """Call it as Receiver."""
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(contextlib.closing(Receiver(*words)))


class Replay:
    """Call it with a configuration and timed frames, or a file, to run a sensor on them."""

    def __init__(self, weir, folder):
        self.weir, self.folder, self.out = weir, folder, folder / "out"
        (folder / "hook.py").write_text(HOOK)
        self.hooks = self.slow_hooks(0)

    def slow_hooks(self, seconds):
        """Options for two programs that note their variables, the first after that long."""
        hook = f"{sys.executable} -S {self.folder}/hook.py {self.folder}/hook.log"
        return f'exec="{hook} {seconds}" exec_end="{hook} 0"'

    def __call__(self, config, packets, *words, **options):
        self.file = packets
        if isinstance(packets, list):
            self.file = write_pcap(self.folder / "in.pcap", sorted(packets, key=lambda p: p[0]))
        (self.folder / "weir.conf").write_text(config)
        words = "-r", self.file, "-f", self.folder / "weir.conf", "-o", self.out, *words
        self.log = self.weir.run("run", *words, **options).stderr
        return self

    @property
    def captures(self):
        return captures_in(self.out / "captures")

    def incidents(self, *words):
        return self.weir.report("-o", self.out, "--list", "incidents", *words)["incidents"]

    def events(self, *kinds):
        reports = self.weir.reports("-o", self.out, "--list", "events")
        return [event for report in reports for event in report["events"] if event["kind"] in kinds]

    def calls(self):
        """The variables of each hook that has ended, without WEIR_."""
        log = self.folder / "hook.log"
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []

    def told(self, event):
        """Those for "trigger" or "rearm"."""
        calls = (call for call in self.calls() if call["EVENT"] == event)
        return sorted(calls, key=lambda call: call["TIME"])


@pytest.fixture
def replay(weir, open_path):
    return Replay(weir, open_path)
