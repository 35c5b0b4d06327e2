"""Webhooks and syslog, from a live sensor and from files."""

import re
import signal
import socket
import struct
from datetime import datetime

import pytest

from harness import SOURCE, WEIR, read_pcap, run, wait_until
from harness.packets import udp_frame
from harness.program import events_of
from harness.sensor import Sensor

from .receiver import RETRY_AFTER, SECRET
from .traffic import HOME, flood, port_scan, stream

VICTIM = "198.19.255.5"
SHIPPED = f'include "{SOURCE}/examples/weir.conf"\n'
SPIKE = 'trigger "spike" "total > 100 pps" cooldown=1s capture=no\n'


def unix_time(text):
    return datetime.fromisoformat(text).timestamp()


def reflect(link, seconds):
    return link.start_traffic("--pace", f"reflection:dst={VICTIM},packets={seconds}0000,pps=10000")


def spike(link):
    link.traffic("flows:packets=1000")


def socket_bytes(path, until):
    """What a viewer gets that asks for the last minute."""
    version = int(re.search(r"version = (\d+)", (SOURCE / "user/ipc/wire.hpp").read_text())[1])
    with socket.socket(socket.AF_UNIX) as viewer:
        viewer.connect(str(path))
        viewer.settimeout(30)
        viewer.send(b"weir" + struct.pack("=IQ", version, 60_000))
        heard = b""
        while until not in heard:
            heard += viewer.recv(1 << 20) or pytest.fail("the sensor hung up")
    return heard


def test_a_flood_gives_two_posts_an_incident_and_its_packets(weir, link, open_path, receivers):
    receiver, witness = receivers(link.receiver), open_path / "sent.pcap"
    sensor = Sensor(weir, link, open_path, SHIPPED + receiver.line, "-a", 2, "--metrics", ":9555")
    words = "-n", "-Z", "root", "-i", link.tx, "-s", 64, "-B", 32768, "-w", witness, "src port 123"
    tcpdump = link.sender.start("tcpdump", *words).wait_for("listening on")
    link.send([udp_frame("198.18.0.1", 4000, "198.19.0.1", 5000)] * 7)
    sender = reflect(link, 6)
    receiver.wait_for(1)
    sensor.reload(SHIPPED + receiver.line + 'bpf "more" "ntp" "port 123"\n')
    sender.wait()
    (still_open,) = sensor.last()["incidents"]
    metrics = run(
        *link.receiver.command("curl", "-s", "--noproxy", "*", "127.0.0.1:9555/metrics")
    ).stdout
    begun, ended = receiver.wait_for(2, timeout=60)
    tcpdump.stop(signal.SIGINT)
    sensor.process.stop()

    sent = read_pcap(witness)
    assert len(sent) == 60000
    assert receiver.events == ["suspect", "cleared"]
    assert receiver.times[0] - sent[0].time < 5
    assert f"flood at {VICTIM}" in begun["text"]
    assert "end" not in still_open
    assert 'weir_incidents_open{kind="flood-target"} 1' in metrics
    assert "weir_notices_sent_total 1" in metrics

    (incident,) = weir.report("-o", sensor.out, "--list", "incidents")["incidents"]
    assert incident == ended["incident"]
    assert unix_time(incident["start"]) == pytest.approx(sent[0].time, abs=2)
    assert unix_time(incident["end"]) == pytest.approx(sent[-1].time, abs=2)
    assert incident["bytes"] == pytest.approx(sum(record.length for record in sent), rel=0.02)
    assert incident["file"] == begun["incident"]["file"]
    saved = read_pcap(incident["file"])
    assert [record.length for record in saved[:7]] == [42] * 7
    assert saved[7].frame[:64] == sent[0].frame


def test_a_sensor_that_is_killed_in_a_flood_does_not_tell_it_again(
    weir, link, open_path, receivers
):
    receiver = receivers(link.receiver)
    sensor = Sensor(weir, link, open_path, SHIPPED + receiver.line)
    sender = reflect(link, 20)
    receiver.wait_for(1)
    words = "-o", sensor.out, "--list", "incidents"
    wait_until(lambda: weir.reports(*words), "the incident to be stored")
    sensor.process.kill()
    sensor.start()
    wait_until(lambda: sensor.last()["total"]["packets"] > 30000, "more of the flood", interval=0.2)
    sensor.process.stop()
    sender.kill()
    (incident,) = weir.report(*words)["incidents"]
    assert receiver.events == ["suspect"]
    assert incident["start"] == receiver.posts[0]["incident"]["start"]
    assert incident["packets"] > 30000
    assert len(list(sensor.out.glob("captures/*.pcap"))) == 1


@pytest.mark.threads
def test_a_failing_receiver_makes_one_event_and_holds_nothing_up(weir, link, open_path, receivers):
    failing, stuck, sound = (receivers(link.receiver) for _ in range(3))
    failing.statuses, stuck.statuses = [503] * 3, [None] * 9
    with_password = failing.line.replace("//", f"//user:{SECRET}@")
    sensor = Sensor(weir, link, open_path, SPIKE + stuck.line + with_password + sound.line, "-a", 1)
    spike(link)
    sound.wait_for(2)
    failing.wait_for(2)
    assert failing.events == sound.events == ["trigger", "rearm"]
    assert failing.attempts == 5
    sensor.process.wait_for(f"notices reach {failing.name} again")

    heard = socket_bytes(sensor.socket, until=b"notices reach")
    sensor.process.stop()
    assert (
        sensor.process.stderr.count(f"do not reach {failing.name}: it answers with HTTP status 503")
        == 1
    )
    assert sensor.process.stderr.count(f"do not reach {stuck.name}") == 1
    reports = sensor.stored()
    assert sum(report["total"]["packets"] for report in reports) == 1000
    assert events_of(reports, "stall") == []
    assert (
        SECRET
        not in f"{sensor.process.stderr} {reports} {heard} {(sensor.out / 'mon.lite').read_text()}"
    )


def test_the_sensors_faults_are_posted_and_a_reload_changes_receivers(
    weir, link, open_path, receivers
):
    old, new = receivers(link.receiver), receivers(link.receiver)
    sensor = Sensor(weir, link, open_path, old.line)
    sensor.reload(f'notify "{new.url}" {new.url}\n')
    assert "reload failed" in old.wait_for(1)[0]["text"]
    sensor.reload(
        'sysname edge\ntrigger "t" "total > 100 pps" capture=no exec="false"\n' + new.line
    )
    spike(link)
    new.wait_for(3)
    link.delete()
    new.wait_for(4)
    assert (old.events, sorted(new.events[:4])) == (
        ["reload"],
        ["exec", "interface", "rearm", "trigger"],
    )
    assert {(post["sysname"], post["text"][:6]) for post in new.posts} == {("edge", "edge: ")}
    assert SECRET not in sensor.process.stderr + str(old.posts)


def test_a_file_sends_notices_only_if_asked(replay, namespace, receivers):
    receiver, packets = receivers(namespace), flood(5, 2) + stream(0, 60, 1)
    replay(HOME + receiver.line, packets, ns=namespace)
    assert receiver.attempts == 0
    replay(HOME + receiver.line, packets, "--notify", ns=namespace)
    assert [(post["event"], post["replay"]) for post in receiver.posts] == [
        ("suspect", True),
        ("cleared", True),
    ]

    receiver.statuses = [404]
    replay(HOME + receiver.line, packets, "--notify", ns=namespace, status=1)
    assert receiver.attempts == 4
    assert receiver.posts[-1]["text"].endswith("could not be delivered: 1")


def test_a_second_wave_is_one_notice_with_the_new_filter(replay, namespace, receivers):
    receiver, packets = receivers(namespace), flood(0, 1) + flood(25, 2, port=11211)
    config = HOME + 'trigger "t" "floods > 0"\n' + receiver.line
    replay(config, packets + stream(0, 70, 2), "--notify", ns=namespace)
    assert receiver.events == ["suspect", "changed", "cleared"]
    assert "src port 11211" in receiver.posts[1]["text"]
    assert replay.captures[1].path.name in receiver.posts[1]["text"]


def test_retry_after_is_obeyed(replay, namespace, receivers):
    receiver = receivers(namespace)
    receiver.statuses = [429]
    replay(HOME + receiver.line, port_scan(0, "192.0.2.66"), "--notify", ns=namespace)
    first, second = receiver.attempt_times
    assert second - first >= RETRY_AFTER
    assert receiver.events == ["suspect"]


def test_a_receiver_that_is_back_is_told_of_an_open_incident(weir, link, open_path, receivers):
    """A refusal loses a notice at once, as minutes without an answer do."""
    receiver = receivers(link.receiver)
    receiver.statuses = [404]
    sensor = Sensor(weir, link, open_path, "suspects on\n" + receiver.line)
    sender = reflect(link, 2)
    (post,) = receiver.wait_for(1, timeout=20)
    sender.wait()
    assert post["event"] == "suspect"
    assert f"flood at {VICTIM}, has gone on since" in post["text"]
    assert post["incident"]["packets"] == pytest.approx(20000, rel=0.05)
    sensor.process.wait_for(f"notices reach {receiver.name} again")


def test_an_end_says_what_the_lost_beginning_said(replay, namespace, receivers):
    receiver = receivers(namespace)
    receiver.statuses = [404]
    packets = stream(0, 60, 1) + stream(5, 3, 300)
    replay(SPIKE + receiver.line, packets, "--notify", ns=namespace, status=1)
    (end,) = receiver.posts
    assert "spike trigger off" in end["text"]
    assert "spike trigger on, total > 100 pps" in end["text"]


def test_a_mirror_that_is_silent_is_told_and_so_is_its_recovery(weir, link, open_path, receivers):
    receiver = receivers(link.receiver)
    Sensor(weir, link, open_path, receiver.line, "--mirror")
    receiver.wait_for(1, timeout=20)
    link.send([udp_frame("198.18.0.1", 4000, "198.19.0.1", 5000)])
    silent, recovered = receiver.wait_for(2)
    assert receiver.events == ["feed", "feed"]
    assert "no packets come on rx0" in silent["text"]
    assert "recovered: no packets came on rx0 from" in recovered["text"]


def test_a_certificate_is_verified(weir, namespace, receivers, open_path, config_file):
    def check(line, status):
        return weir.run("check", "--notify", "-f", config_file(line), ns=namespace, status=status)

    def certificate(name, address):
        words = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split()
        )
        made = run("openssl", *words, "-addext", f"subjectAltName=IP:{address}", "-keyout", "-")
        (open_path / name).write_text(made.stdout)
        return open_path / name

    right = receivers(namespace, certificate("right.pem", "127.0.0.1"))
    wrong = receivers(namespace, certificate("wrong.pem", "192.0.2.1"))
    for line in right.line, f'notify "{wrong.url}" ca=wrong.pem':
        refusal = check(line, 1).stderr
        assert "certificate" in refusal
        assert SECRET not in refusal
    assert f"sent a test to {right.name}\n" in check(f'notify "{right.url}" ca=right.pem', 0).stdout
    assert (right.events, wrong.attempts) == (["test"], 0)
    assert "nobody to send to" in check("", 2).stderr


@pytest.mark.kernel
def test_syslog(replay, open_path):
    """weir sees a /dev of its own, with this test's socket in it."""
    (open_path / "dev").mkdir()
    replay("notify syslog\n", flood(5, 2) + stream(0, 60, 1))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(open_path / "dev/log"))
        log.settimeout(10)
        script = 'mount --bind dev /dev && exec "$0" run -r in.pcap -f weir.conf -o again --notify'
        run("unshare", "--net", "--mount", "sh", "-c", script, WEIR, cwd=open_path)
        begun, ended = log.recv(4096).decode(), log.recv(4096).decode()
    assert (begun[:4], ended[:4]) == ("<27>", "<29>")
    assert " weir[" in begun
    assert "incident 1, flood at 192.0.2.10: ntp-reflection" in begun
