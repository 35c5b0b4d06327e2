import os
import random

import pytest

from harness import write_pcap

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
