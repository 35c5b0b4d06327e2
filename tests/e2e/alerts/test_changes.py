"""What a sensor does when a flood changes. tests/unit/incidents has what counts as a change."""

import re

import pytest

from harness.sensor import tcpdump_count

from .traffic import HOME, TARGET, flood, second_of, stream

MEMCACHED = 11211


CHANGES = {
    "second wave": (
        lambda: flood(0, 1) + flood(25, 2, port=MEMCACHED),
        "has gained memcached-reflection",
    ),
    "wider": (
        lambda: flood(0, 3) + flood(25, 3, "192.0.2.0", 12000, hosts=256),
        f"flood at 192.0.2.0/24, has spread from {TARGET}",
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_captured_and_runs_the_programs_again(replay, change):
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


def test_a_trigger_on_a_line_names_its_hosts_in_the_event_and_the_pages(weir, replay):
    config = 'bpf "ports" "dns" "port 53"\ntrigger "busy" "ports.dns > 100 pps"\n'
    burst = stream(5.9, 0.1, 2000, "192.0.2.77", "198.19.0.53", port=53)
    replay(config, burst + stream(0, 20, 500))
    (event,) = replay.events("trigger")
    assert "from 192.0.2.77 to 198.19.0.53" in event["text"]
    weir.run("report", "-o", replay.out)
    page = re.sub("<[^>]*>", "", (replay.out / "www/events.html").read_text())
    assert "from 192.0.2.77 to 198.19.0.53" in page
