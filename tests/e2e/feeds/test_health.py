"""Each fault of a feed is one warning with its cure, and a sound feed has none."""

import random
import re
from datetime import datetime

import pytest

from harness import run, traffic_file, wait_until, write_pcap
from harness.packets import arp_frame, ethernet, icmp_frame, ip, tcp, tcp_frame, udp_frame
from harness.pcap import START
from harness.program import events_of
from harness.sensor import Sensor
from harness.terminal import Terminal
from harness.wrappings import TUNNELS, vxlan, wifi

A, B = "198.18.0.1", "198.19.0.2"
SYN = ip(A, B, tcp(40000, 80, "S"))


def connection(port, rounds=1):
    out, back = (A, port, B, 443), (B, 443, A, port)
    talk = [tcp_frame(*ends, "A", bytes(99)) for _ in range(rounds) for ends in (out, back)]
    return [tcp_frame(*out, "S"), tcp_frame(*back, "SA"), *talk]


def second_of_traffic(second):
    return [f for n in range(20) for f in connection(20000 + 20 * second + n, 1 + n % 3)]


def each(change):
    return lambda frames: [change(frame) for frame in frames]


FAULTS = {
    "undecoded": (each(lambda f: ethernet(f[12:], 0x88B5)), "EtherType 0x88b5"),
    "tunnelled": (each(vxlan), "`decap vxlan`"),
    "truncated": (each(lambda frame: frame[:96]), "`truncated`"),
    "doubled": (lambda frames: [frame for frame in frames for _ in "12"], "comes twice"),
    "one-way": (lambda frames: [f for f in frames if f[26:30] == SYN[12:16]], "one direction"),
}


def timed(seconds):
    return [(s + n / 1000, frame) for s, frames in seconds for n, frame in enumerate(frames)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_one_warning_that_goes_when_it_does(weir, engine, tmp_path, config_file, fault):
    spoil, said = FAULTS[fault]
    seconds = [(s, (spoil if 10 <= s < 30 else list)(second_of_traffic(s))) for s in range(50)]
    path = write_pcap(tmp_path / "a.pcap", timed(seconds))
    reports = weir.reports("-r", path, "-a", 10, "--engine", engine)
    assert [len(report["warnings"]) for report in reports] == [0, 1, 1, 1, 0]
    came, went = events_of(reports, "feed")
    assert said in came and [came] == reports[1]["warnings"] and went.startswith("no longer")
    if engine == "user":
        assert weir.run("dump", "-r", path).stderr.count("warning") == 1
        config = config_file(f"topn_ip 9\nignore_feed {fault}\n")
        assert weir.report("-r", path, "-f", config)["warnings"] == []


PAST = {
    "undecoded": "traffic was EtherType",
    "tunnelled": "traffic was in a tunnel",
    "truncated": "frames were shorter",
    "doubled": "came twice",
    "one-way": "connection came",
}


def times_in(warning):
    times = re.findall(r"\d{4}-[\dT:-]+Z", warning)
    return [datetime.fromisoformat(time).timestamp() - START for time in times]


def spoiled(path, fault, seconds, when):
    spoil = FAULTS[fault][0]
    return write_pcap(
        path, timed((s, (spoil if s in when else list)(second_of_traffic(s))) for s in seconds)
    )


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_is_over_is_told_in_the_past_with_its_time(weir, tmp_path, fault):
    path = spoiled(tmp_path / "a.pcap", fault, range(50), when=range(10, 30))
    (warning,) = weir.report("-r", path)["warnings"]
    assert PAST[fault] in warning and times_in(warning) == [10, 30]
    weir.run("run", "-r", path, "-o", tmp_path / "out", "-a", 10)
    assert weir.report("-o", tmp_path / "out", "--sum")["warnings"] == [warning]


def test_a_sum_gives_one_warning_for_a_fault_that_returns_or_outlasts_a_run(weir, tmp_path):
    def sum_after(seconds, when):
        path = spoiled(tmp_path / "a.pcap", "doubled", seconds, when)
        weir.run("run", "-r", path, "-o", tmp_path / "out", "-a", 10)
        return weir.report("-o", tmp_path / "out", "--sum")["warnings"]

    past, present = sum_after(range(60), when=[*range(10, 20), *range(40, 60)])
    assert times_in(past) == [10, 20] and "comes twice" in present
    (both,) = sum_after(range(1000, 1020), when=[])
    assert "came twice at times" in both and times_in(both) == [10, 59]


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (wifi(SYN), "editcap -T ieee-802-11"),
        (ethernet(b"\x0c" + bytes(60), 0x88E5), "encrypted MACsec"),
        (TUNNELS["erspan"][1](ethernet(SYN)), "`decap gre erspan`"),
        ((0, ethernet(SYN)[:36], 54), "snap length"),
    ],
)
def test_a_small_file_is_judged_too(count, frame, said):
    (warning,) = count([frame] * 3)["warnings"]
    assert said in warning


def test_the_cure_for_mislabelled_wifi_works(weir, tmp_path):
    run("editcap", "-T", "ieee-802-11", write_pcap(tmp_path / "a", [wifi(SYN)] * 3), tmp_path / "b")
    report = weir.report("-r", tmp_path / "b")
    assert report["ip"]["packets"] == 3 and report["warnings"] == []


def test_a_link_type_that_cannot_be_decoded_is_one_warning(weir, tmp_path):
    report = weir.report("-r", write_pcap(tmp_path / "a", [bytes(60)] * 99, 189))
    assert len(report["warnings"]) == 1 and "USB_LINUX" in report["warnings"][0]
    assert events_of([report], "feed") == report["warnings"]


def steady(frames, rate):
    return [(n / rate, frame) for n in range(30 * rate) for frame in frames]


HONEST = {
    "a quiet switch port": steady(
        [ethernet(b"\x42\x42\3" + bytes(35), 38), ethernet(bytes(46), 0x88CC), arp_frame(A, B)], 4
    ),
    "a home router's search for powerline adapters": steady(
        [ethernet(bytes(46), kind) for kind in (0x88E1, 0x8912, 0x8899)], 4
    ),
    "calls": steady([udp_frame(A, 10000 + n, B, 20000, bytes(172)) for n in range(40)], 50),
    "pings": steady([icmp_frame(A, f"198.19.0.{n}", 8) for n in range(40)], 2),
    "one steady stream": steady([udp_frame(A, 5000, B, 5001)], 4),
    "lookups of both families": steady([udp_frame(A, 9000 + n, B, 53) for n in range(40)], 2),
    "a download to a tunnel's port": steady([udp_frame(B, 443, A, 37008, bytes(999))], 99),
    "one upload whose answers are held up": steady([tcp_frame(A, 40000, B, 443)], 9),
    "a scan": [tcp_frame(A, 40000, B, port, "A") for port in range(1, 999)],
}


@pytest.mark.parametrize("name", HONEST)
def test_what_only_resembles_a_fault_is_none(weir, tmp_path, name):
    assert weir.report("-r", write_pcap(tmp_path / "a", HONEST[name]))["warnings"] == []


def test_an_office_with_its_attacks_has_a_sound_feed(weir, tmp_path):
    path = traffic_file(tmp_path / "a.pcap", "-d", "2m", "office")
    assert events_of([weir.report("-r", path)], "feed") == []


def test_an_expression_may_select_one_direction(weir, tmp_path):
    path = write_pcap(tmp_path / "a", second_of_traffic(0))
    assert weir.report("-r", path, "dst port 443")["warnings"] == []


def test_a_fault_that_comes_and_goes_raises_few_events(weir, tmp_path):
    chance = random.Random(1)
    plain = second_of_traffic(0)[:30]
    forms = [chance.choice([plain, FAULTS["tunnelled"][0](plain)]) for _ in range(200)]
    path = write_pcap(tmp_path / "a", timed((s, forms[s // 5]) for s in range(1000)))
    assert 2 < len(events_of([weir.report("-r", path)], "feed")) < 12


def test_a_sensor_tells_its_log_metrics_and_viewers(weir, link, open_path):
    def gauge(fault):
        text = link.receiver.run("curl", "-sf", "--noproxy", "*", "127.0.0.1:9000/metrics").stdout
        return f'weir_feed_fault{{fault="{fault}"}} 1' in text

    sensor = Sensor(weir, link, open_path, "topn_ip 9\n", "--metrics", "127.0.0.1:9000")
    top = Terminal(weir.command("top", "--socket", sensor.socket), open_path / "top")
    try:
        wait_until(lambda: gauge("silent"), "silence", 20, 0.3)
        assert "feed silent" in top.expect("feed silent").splitlines()[0]
        link.send(FAULTS["tunnelled"][0](second_of_traffic(0)))
        wait_until(lambda: gauge("tunnelled") and not gauge("silent"), "the tunnel", 20, 0.3)
        top.expect("feed tunnelled", without=["feed silent"])
        (silence,) = [text for text in sensor.last()["warnings"] if "no packets" in text]
        since, until = times_in(silence)
        assert silence.startswith("no packets came on rx0") and until - since >= 10
    finally:
        top.close()
    log = sensor.process.stop().stderr
    assert log.count("no packets come on rx0") == 2 and log.count("`decap vxlan`") == 1


def test_a_dump_of_a_silent_link_says_so(weir, link):
    report = weir.report("-i", link.rx, "-d", "2500ms", ns=link.receiver)
    assert [warning.split(";")[0] for warning in report["warnings"]] == ["no packets come on rx0"]
