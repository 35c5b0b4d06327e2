"""Falling back when the kernel refuses a type of program, and `weir check --system`."""

import re

import pytest

from harness import WEIR, run
from harness.environment import HAS_TCX
from harness.packets import udp_frame
from harness.program import total_of

pytestmark = pytest.mark.kernel

FRAME = udp_frame("198.18.0.1", 4000, "198.19.0.1", 53, size=60)
# Without CAP_NET_ADMIN, the kernel refuses to load programs for XDP and tc.
LEAST = ["bpf", "perfmon", "net_raw"]


def abilities(result):
    """{name: (whether it is there, its text)}"""
    rows = re.findall(r"^(\S.*?) +(yes|NO) +(.*(?:\n +.*)*)", result.stdout, re.MULTILINE)
    return {name: (answer == "yes", " ".join(text.split())) for name, answer, text in rows}


@pytest.mark.vm
def test_auto_falls_back_to_what_the_kernel_loads(weir, link):
    with weir.dumping(link, "--mirror", caps=LEAST) as dump:
        link.send([FRAME] * 10)
    assert "listening on rx0 (socket): XDP and tc need CAP_NET_ADMIN\n" in dump.stderr
    assert total_of(dump.report) == (10, 600)


@pytest.mark.parametrize("words", [("--hook", "xdp"), ("--mirror", "--drop")])
def test_no_hook_is_taken_that_cannot_do_what_was_asked(weir, link, words):
    result = weir.run("dump", "-i", link.rx, *words, ns=link.receiver, caps=LEAST, status=1)
    assert "XDP and tc need CAP_NET_ADMIN" in result.stderr


@pytest.mark.vm
def test_the_check_says_which_hooks_this_kernel_has(weir):
    found = abilities(weir.run("check", "--system"))
    hooks = [found[name][0] for name in ("Live counting", "XDP", "tc", "Socket filter")]
    assert hooks == [True, True, HAS_TCX, True]
    assert HAS_TCX or "lacks tc links" in found["tc"][1]


@pytest.mark.parametrize(
    ("caps", "status", "lacking", "cure"),
    [
        ([], 1, "Live counting", "Run weir with sudo"),
        (["bpf", "perfmon"], 1, "Live counting", "one of the three hooks"),
        (LEAST, 0, "XDP", "CAP_NET_ADMIN"),
        (["bpf", "perfmon", "net_admin"], 0, "Socket filter", "CAP_NET_RAW"),
    ],
)
def test_the_check_names_what_is_lacking(weir, caps, status, lacking, cure):
    is_there, text = abilities(weir.run("check", "--system", caps=caps, status=status))[lacking]
    assert not is_there and cure in text


def test_the_check_fails_if_floods_could_not_be_blocked(weir, config_file):
    words = "check", "--system", "-f", config_file("block floods\n")
    assert (
        "needs XDP or tc" in abilities(weir.run(*words, caps=LEAST, status=1))["Live counting"][1]
    )
    weir.run(*words, caps=[*LEAST, "net_admin"])


def test_root_of_a_user_namespace_is_told_why_it_may_not_count():
    result = run("unshare", "--map-root-user", "--net", WEIR, "check", "--system", status=1)
    assert "rootless container" in abilities(result)["Live counting"][1]


def test_the_check_knows_the_terminal(weir, monkeypatch):
    for terminal, can_draw in ("xterm-256color", True), ("dumb", False), ("no-such", False):
        monkeypatch.setenv("TERM", terminal)
        assert abilities(weir.run("check", "--system"))["Terminal view"][0] == can_draw
