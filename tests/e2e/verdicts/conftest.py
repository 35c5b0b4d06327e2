import os
import random

import pytest

from harness import write_pcap
from harness.environment import privileged

from . import checks
from .office import Office


@pytest.fixture
def office(request):
    """Seeded by the test's name too, so that a test sees the same traffic when it runs alone."""
    return Office(random.Random(f"{os.environ.get('WEIR_SEED', 1)} {request.node.name}"))


@pytest.fixture
def capture_of(open_path):
    """Call it with lists of packets for a file that holds them in order of time."""

    def write(*parts, name="all.pcap"):
        packets = [packet for part in parts for packet in part]
        return write_pcap(open_path / name, sorted(packets, key=lambda packet: packet[0]))

    return write


@pytest.fixture
def options_for(config_file):
    """Call it with directives, or None, for weir's options."""
    return lambda directives: ["-f", config_file(directives)] if directives else []


@pytest.fixture
def judge(request, weir, office, capture_of, options_for, open_path):
    """Call it with floods, to check all that weir says of them amid the office's packets."""

    def check(*staged, directives=None, tolerance=0.02):
        rest = office.packets + [answer for flood in staged for answer in flood.answers]
        path = capture_of(rest, *(flood.packets for flood in staged))
        report = weir.report("-r", path, *options_for(directives))
        assert checks.named(report) == {checks.verdict_on(flood) for flood in staged}
        for flood in staged:
            (suspect,) = [s for s in report["suspects"] if s["host"] == str(flood.target[0])]
            checks.check_figures(suspect, flood, tolerance)
            assert checks.unfiltered(suspect) == flood.unfiltered, suspect.get("filter")
            assert ("filter" in suspect) == (flood.unfiltered != flood.vectors)
            if found := suspect.get("filter"):
                checks.check_expression(found, flood, rest, capture_of, not flood.unfiltered)
                checks.check_flowspec(found["flowspec"], flood.target.version, open_path)
                if privileged():  # Even to check rules, nft asks the kernel.
                    checks.check_nft(found["nft"], request.getfixturevalue("namespace"))
        return report

    return check
