import contextlib
import json
import sys

import pytest

from harness import write_pcap
from harness.sensor import captures_in

from .receiver import Receiver

HOOK = """\
import json, os, sys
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
        hook = f"{sys.executable} -S {folder}/hook.py {folder}/hook.log"
        self.hooks = f'exec="{hook}" exec_end="{hook}"'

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

    def told(self, event):
        """The variables that the hooks got for "trigger" or "rearm", without WEIR_."""
        calls = map(json.loads, (self.folder / "hook.log").read_text().splitlines())
        return sorted((c for c in calls if c["EVENT"] == event), key=lambda call: call["TIME"])


@pytest.fixture
def replay(weir, open_path):
    return Replay(weir, open_path)
