"""Fixtures and markers. Tests run side by side: give each its own --socket, -o and tmux server."""

import contextlib
import functools
import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import CAPTURES, Link, Namespace, Weir, run, write_pcap  # noqa: E402
from harness.environment import IN_CI, privileged  # noqa: E402

IMPLIED_MARKERS = {"namespaces": "kernel", "captures": "captures", "capture": "captures"}
# These files start first, so that none of them is left to run alone at the end. Those that mostly
# compute take turns with those that mostly wait.
LONGEST = """real_floods floods block notices hooks causes fleet sums time storage waiting pages
    health upgrade sensor interfaces top summaries_migration triggers report pump
    trigger_rules""".split()


def pytest_generate_tests(metafunc):
    """A test that takes `capture` runs once for each file in WEIR_CAPTURES."""
    if "capture" in metafunc.fixturenames:
        files = sorted(CAPTURES.glob("*.*cap*")) if CAPTURES else []
        metafunc.parametrize("capture", files, ids=[file.name for file in files])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that need WEIR_CAPTURES, if it was not given. Sorts the rest."""
    for item in items:
        for fixture in IMPLIED_MARKERS.keys() & set(item.fixturenames):
            item.add_marker(IMPLIED_MARKERS[fixture])
    left_out = [item for item in items if not CAPTURES and item.get_closest_marker("captures")]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    places = {f"test_{name}": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(LONGEST)))


def pytest_runtest_setup(item):
    if item.get_closest_marker("kernel") and not privileged():
        (pytest.fail if IN_CI else pytest.skip)("needs root, for network namespaces and BPF")


@pytest.fixture
def weir():
    with contextlib.closing(Weir()) as program:
        yield program


@pytest.fixture
def namespaces():
    """Call it for each new Namespace."""
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Namespace()))


@pytest.fixture
def namespace(namespaces):
    return namespaces()


@pytest.fixture
def link(namespaces):
    return Link(namespaces(), namespaces())


@pytest.fixture(autouse=True)  # Made first, so removed only after whatever writes there has ended.
def open_path():
    """Like tmp_path, but open to every user, and short enough to hold a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="weir-") as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def config_file(open_path):
    """Call it with a configuration's text for the path of a file that holds it."""

    def write(text, name="weir.conf"):
        (open_path / name).write_text(text)
        return open_path / name

    return write


@pytest.fixture
def systemd_analyze():
    """Call it with the arguments of that program."""
    if os.geteuid() != 0 and not Path("/run/systemd").exists():
        pytest.skip("systemd-analyze needs /run/systemd, which only root can make")
    return functools.partial(run, "systemd-analyze")


@pytest.fixture
def captures():
    return CAPTURES


@pytest.fixture(params=["user", pytest.param("kernel", marks=pytest.mark.kernel)])
def engine(request):
    return request.param


@pytest.fixture
def count(weir, engine, tmp_path, config_file):
    """Call it with frames for their report, by each engine. It leaves them in frames.pcap."""

    def report(frames, *arguments, config="topn_ip 1000\ntopn_port 100\n", **options):
        path = write_pcap(tmp_path / "frames.pcap", frames, **options)
        return weir.report("-r", path, "--engine", engine, "-f", config_file(config), *arguments)

    return report
