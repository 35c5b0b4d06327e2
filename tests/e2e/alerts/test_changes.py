"""What a sensor says and does when a flood begins, and when it changes."""

import re

import pytest

from harness.sensor import tcpdump_count

from .traffic import FLOOD_RATE, HOME, TARGET, flood, second_of, stream

MEMCACHED, SSDP, CLDAP = 11211, 1900, 389


def rate_in(event):
    return 1000 * float(re.search(r"([\d.]+) kpps", event["text"])[1])


@pytest.mark.parametrize("start", [10, 10.3, 10.62, 10.9])
def test_the_first_word_of_a_flood_has_its_true_rate(replay, start):
    replay(HOME, stream(0, 20, 2) + flood(start, 4, rate=3000))
    (event,) = replay.events("suspect", "changed")
    assert rate_in(event) == pytest.approx(3000, rel=0.02)
    assert second_of(event["time"]) < start + 3


CHANGES = {
    "second wave": (
        lambda: flood(0, 1) + flood(25, 2, port=MEMCACHED),
        "has gained memcached-reflection",
    ),
    "weak vector in a long flood": (
        lambda: flood(0, 30) + flood(25, 5, rate=1000, port=MEMCACHED),
        "has gained memcached-reflection",
    ),
    "wider": (
        lambda: flood(0, 3) + flood(25, 3, "192.0.2.0", 12000, hosts=256),
        f"flood at 192.0.2.0/24, has spread from {TARGET}",
    ),
    "tenfold": (
        lambda: flood(0, 3, rate=2000) + flood(25.4, 2, rate=20000),
        "has grown 10-fold",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_told_once_and_fires_again(replay, change):
    make, words = CHANGES[change]
    replay(HOME + f'trigger "t" "floods > 0" {replay.hooks}\n', make() + stream(0, 70, 2))
    events = replay.events("suspect", "changed", "trigger", "cleared")
    assert [e["kind"] for e in events] == ["suspect", "trigger", "changed", "trigger", "cleared"]
    assert words in events[2]["text"] and second_of(events[2]["time"]) <= 27

    done, undone = replay.told("trigger"), replay.told("rearm")
    assert [call["CAPTURE"] for call in done] == [str(each.path) for each in replay.captures]
    assert [(c["VICTIMS"], c["FILTER"]) for c in done] == [
        (c["VICTIMS"], c["FILTER"]) for c in undone
    ]
    second = replay.captures[1]
    assert tcpdump_count(second.path, done[1]["FILTER"]) == second.count("not src port 4000") > 0


def test_changes_in_quick_succession_are_told_together(replay):
    waves = [flood(4 * i, 2, port=port) for i, port in enumerate([123, MEMCACHED, SSDP, CLDAP])]
    replay(HOME, sum(waves, stream(0, 60, 2)))
    first, second = replay.events("changed")
    assert re.search("has gained (ssdp|cldap)-reflection, (ssdp|cldap)-reflection:", second["text"])
    assert second_of(second["time"]) - second_of(first["time"]) == 10


def test_a_flood_that_only_swells_and_ebbs_has_not_changed(replay):
    rates = [FLOOD_RATE // 3, 2 * FLOOD_RATE, FLOOD_RATE // 3, 2 * FLOOD_RATE]
    replay(HOME, sum((flood(2 * i, 2, rate=r) for i, r in enumerate(rates)), stream(0, 50, 2)))
    assert [event["kind"] for event in replay.events("suspect", "changed")] == ["suspect"]


def test_a_trigger_on_a_line_names_its_hosts_in_the_event_and_the_pages(weir, replay):
    config = 'bpf "ports" "dns" "port 53"\ntrigger "busy" "ports.dns > 100 pps"\n'
    burst = stream(5.9, 0.1, 2000, "192.0.2.77", "198.19.0.53", port=53)
    replay(config, burst + stream(0, 20, 500))
    (event,) = replay.events("trigger")
    assert "from 192.0.2.77 to 198.19.0.53" in event["text"]
    weir.run("report", "-o", replay.out)
    page = re.sub("<[^>]*>", "", (replay.out / "www/events.html").read_text())
    assert "from 192.0.2.77 to 198.19.0.53" in page
