"""The warning that IPsec tunnels are counted twice, against the kernel's own policies."""

import pytest

from harness import wait_until
from harness.sensor import Sensor

WARNING = "IPsec tunnels end at rx0"


def add_policy(link, words="dir in", end="192.0.2.2", mode="tunnel"):
    link.receiver.ip(
        f"xfrm policy add src 10.1.0.0/16 dst 10.2.0.0/16 {words} "
        f"tmpl src 192.0.2.1 dst {end} proto esp mode {mode}"
    )


@pytest.mark.parametrize(
    ("policy", "options", "warns"),
    [
        ({}, [], True),
        ({"words": "dir fwd mark 7"}, ["--hook", "socket"], True),
        ({"end": "127.0.0.1"}, [], True),
        ({}, ["--hook", "xdp"], False),
        ({}, ["--direction", "out"], False),
        ({"mode": "transport"}, [], False),
        ({"words": "dir out"}, [], False),
        ({"words": "dir in if_id 7"}, [], False),
        ({"end": "203.0.113.1"}, [], False),
    ],
    ids=str,
)
def test_only_a_tunnel_that_is_counted_twice_gets_a_warning(weir, link, policy, options, warns):
    link.connect()
    link.receiver.ip("link add other type veth", "address add 203.0.113.1/24 dev other")
    add_policy(link, **policy)
    with weir.dumping(link, *options) as dump:
        pass
    assert any(WARNING in warning for warning in dump.report["warnings"]) == warns


def test_the_warning_follows_a_tunnel_that_comes_and_goes(weir, link, open_path):
    link.connect()
    sensor = Sensor(weir, link, open_path, "")
    add_policy(link)
    sensor.process.wait_for(WARNING)
    link.receiver.ip("xfrm policy flush")
    wait_until(lambda: WARNING not in str(sensor.last("1s")["warnings"]), "the warning to end")
