"""`weir run` as a service: periods, reloads, the socket and privileges."""

import contextlib
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness import SOURCE, WEIR, line_of, scaled, wait_until
from harness.packets import udp_frame
from harness.sensor import Sensor, monlite_field

SETS = 'bpf "ports" "dns" "udp port 53"\nbpf-next "web" "port 80"\ntopn_ip 10\n'
DNS = udp_frame("198.18.0.1", 4000, "198.19.0.1", 53, size=100)
NEEDED = {"net_admin": 12, "net_raw": 13, "perfmon": 38, "bpf": 39}


def capabilities(status, kind):
    return int(status.split(f"Cap{kind}:")[1].split()[0], 16)


def connection_to(path):
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(path))
    return client


@pytest.mark.vm
def test_three_reloads_under_load_lose_nothing(weir, link, open_path):
    total = scaled(2_000_000, in_vm=16_000)
    link.disown_frames()
    sensor = Sensor(weir, link, open_path, SETS, "--hook", "xdp")
    quarter = f"flows:packets={total // 4},flows=200"

    def received():
        return link.receiver.interface(link.rx)["stats64"]["rx"]["packets"]

    for config in (
        'bpf "new" "all" "udp"\n' + SETS + 'trigger "t" "total > 9 Gbit/s"\n',
        'bpf "ports" "dns" "udp port"\n',
        SETS + 'bpf "new" "all" "udp"\n',
    ):
        before = received()
        load = link.start_traffic("--pace", "-d", "1s", quarter)
        wait_until(lambda before=before: received() > before, "the load")
        sensor.reload(config)
        load.wait(timeout=120)
    link.traffic(quarter)

    report = sensor.counted(total)
    assert (report["total"]["packets"], report["ip"]["packets"]) == (total, total)
    assert line_of(report, "ports", "dns")[0] == line_of(report, "ports", "web")[0] == total // 8
    assert total * 3 // 4 <= line_of(report, "new", "all")[0] < total
    assert report["exact"]
    assert {row["packets"] for row in report["flows"]["top"]} == {total // 200}
    reloads = [event["text"] for event in report["events"] if event["kind"] == "reload"]
    assert [f"{sensor.config}:1:" in text for text in reloads] == [False, True, False]


def xdp_program_of(link):
    return link.receiver.interface(link.rx)["xdp"]["prog"]["id"]


def test_only_a_reload_that_changes_the_counting_replaces_the_programs(weir, link, open_path):
    total = 20_000
    trigger = 'trigger "busy" "ports.dns > {} pps"\n'.format
    sensor = Sensor(weir, link, open_path, SETS + trigger(10**9), "--hook", "xdp")
    program = xdp_program_of(link)
    longer_list = SETS.replace("topn_ip 10", "topn_ip 200")
    load = link.start_traffic("--pace", "-d", "2s", f"flows:packets={total},flows=200")
    wait_until(lambda: sensor.last()["total"]["packets"], "the load")
    sensor.reload(longer_list + trigger(10**8) + "home 198.19.0.0/16\n")
    load.wait(timeout=120)
    report = sensor.counted(total)
    assert (report["total"]["packets"], line_of(report, "ports", "dns")[0]) == (total, total // 8)
    assert [row["packets"] for row in report["flows"]["top"]] == [total // 200] * 200
    assert "busy trigger on" not in sensor.process.stderr

    config = SETS + trigger(5)
    sensor.reload(config)
    wait_until(lambda: link.send([DNS] * 20) or "busy trigger on" in sensor.process.stderr)
    assert xdp_program_of(link) == program

    for change in 'bpf "more" "ntp" "port 123"\n', "max_flows 1000\n", "fixed_size\n":
        config += change
        sensor.reload(config)
        assert xdp_program_of(link) != program
        program = xdp_program_of(link)


def test_a_reload_follows_a_host_name_to_its_new_address(weir, link, open_path):
    hosts, config = open_path / "hosts", open_path / "weir.conf"
    hosts.write_text("198.18.0.9 near.example\n")
    (open_path / "nsswitch.conf").write_text("hosts: files\n")
    config.write_text('bpf "hosts" "near" "host near.example"\n')
    mounts = "for f in hosts nsswitch.conf; do mount --bind $0/$f /etc/$f || exit; done"
    wrapper = "unshare", "--mount", "sh", "-c", mounts + '; exec "$@"', open_path
    words = "run", "-i", link.rx, "-f", config, "-o", open_path, "--socket", open_path / "socket"
    sensor = link.receiver.start(*wrapper, *weir.command(*words, ns=link.receiver))
    sensor.wait_for("listening on")
    link.send([DNS] * 2)
    hosts.write_text("198.18.0.1 near.example\n")
    sensor.send_signal(signal.SIGHUP)
    sensor.wait_for("configuration reloaded")
    link.send([DNS] * 3)

    def last():
        return weir.report("--socket", open_path / "socket", "--last", "120s")

    wait_until(lambda: last()["total"]["packets"] == 5, "every packet")
    assert line_of(last(), "hosts", "near")[0] == 3
    sensor.stop()


def test_periods_follow_the_clock_and_a_stop_gives_a_last_report(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, SETS, "-a", "2")
    monlite = sensor.out / "mon.lite"
    wait_until(lambda: monlite.exists() and "restarted" not in monlite.read_text())
    assert int(monlite_field(monlite, "time", 1)) % 2 == 0
    sensor.process.stop()
    assert not sensor.socket.exists()

    sensor.words[-1] = "365d"
    sensor.start()
    link.send([DNS] * 7)
    sensor.process.stop()
    assert monlite_field(monlite, "pkts", 2) == "7"
    assert "elog: ourmon restarted\n" in monlite.read_text()


def test_ourmons_start_line_needs_no_socket(link, open_path, config_file):
    monlite = open_path / "probe.lite"
    words = "run", "-a", "30", "-f", config_file(SETS), "-i", link.rx, "-m", monlite
    # Each command in a namespace has its own mounts, so the machine's /run is out of reach.
    command = "sh", "-c", 'mount -t tmpfs -o ro none /run && exec "$@"', "sh", WEIR, *words
    sensor = link.receiver.start(*command).wait_for("listening on")
    assert "going on without a socket" in sensor.stderr
    assert "another sensor" in link.receiver.run(*command, status=1).stderr
    sensor.stop(signal.SIGINT)
    assert monlite_field(monlite, "bpf", 1) == "ports"


def test_a_second_sensor_is_refused_and_a_dead_one_is_not_in_the_way(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, SETS)
    (open_path / "file").write_text("kept")
    for out, path, complaint in [
        (sensor.out, open_path / "other.sock", f"another sensor is using {sensor.out}"),
        (open_path / "other", sensor.socket, "another sensor is using the socket"),
        (open_path / "other", open_path / "file", "File exists"),
    ]:
        words = "run", "-i", link.rx, "-o", out, "--socket", path
        assert complaint in weir.run(*words, ns=link.receiver, status=1).stderr
    assert (open_path / "file").read_text() == "kept"
    assert sensor.last()

    sensor.process.kill()
    assert "start a sensor" in weir.run("dump", "--socket", sensor.socket, status=1).stderr
    sensor.start()
    assert sensor.last()
    refusal = weir.run("dump", "--socket", sensor.socket, "--last", "5s", caps=[], status=1)
    assert "Permission denied" in refusal.stderr


def test_viewers_follow_while_others_stall_or_talk_nonsense(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, SETS)
    link.traffic("flows:packets=20000,flows=20000")  # More than a socket's buffer holds.
    sensor.counted(20000)

    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connection_to(sensor.socket)) for _ in range(60)]
        for index, request in enumerate(
            [b"weir" + struct.pack("=IQ", 2, 2**64 - 1), b"GET / HTTP/1.0\r\n\r\n", b"we"] * 4
        ):
            clients[-1 - index].send(request)
        words = "dump", "--socket", sensor.socket, "--format", "monlite", "-d", "1h"
        viewers = [weir.start(*words) for _ in range(3)]
        link.send([DNS] * 9)
        assert sensor.counted(20009)["total"]["packets"] == 20009
        wait_until(lambda: sensor.last("1s")["total"]["packets"] == 0, interval=0.2)
    for viewer in viewers:
        assert "pkts: caught:9 " in viewer.stop().stdout
    assert sensor.last("2s")["seconds"] < sensor.last("60s")["seconds"]


def test_a_viewer_too_many_is_told_the_limit(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, SETS)
    words = "dump", "--socket", sensor.socket, "-d", "1h"
    viewers = [weir.start(*words) for _ in range(32)]
    assert "has 32 viewers already, which is the limit" in weir.run(*words, status=1).stderr
    viewers.pop().kill()
    wait_until(lambda: weir.run(*words[:3], "--last=1s", status=None).returncode == 0, "room")


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (b"SSH-2.0-OpenSSH_9.2p1\r\n", "not a weir sensor"),
        (b"weir" + struct.pack("=IQ", 999, 0), "restart the sensor"),
        (b"", "closed the connection"),
    ],
)
def test_a_viewer_says_what_is_wrong_with_its_peer(weir, open_path, answer, complaint):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(open_path / "s"))
        server.listen()
        server.settimeout(60)
        viewer = weir.start("dump", "--socket", open_path / "s", "--last", "5s", ready=None)
        with server.accept()[0] as peer:
            peer.recv(16)
            peer.send(answer)
    assert complaint in viewer.wait(status=1).stderr


@pytest.mark.parametrize("granted", [None, [*NEEDED, "sys_time"]], ids=["root", "nobody"])
def test_spare_capabilities_are_dropped_and_programs_get_none(weir, link, open_path, granted):
    program = open_path / "hook"
    program.write_text(
        "#!/bin/sh\ncat /proc/self/status; ls -l /proc/self/fd/; echo ready; exec sleep 100\n"
    )
    program.chmod(0o755)
    sensor = Sensor(weir, link, open_path, SETS, caps=granted)
    allowed = sum(1 << bit for bit in NEEDED.values()) | (0 if granted else 1 << 1)  # DAC_OVERRIDE
    for status in Path(f"/proc/{sensor.process.pid}/task").glob("*/status"):
        assert capabilities(status.read_text(), "Prm") == allowed

    sensor.reload(SETS + f'trigger "t" "ports.dns > 1 pps" exec="{program}"\n')
    link.send([DNS] * 9)
    log = sensor.process.wait_for("\nready\n").stderr
    assert [capabilities(log, kind) for kind in ("Prm", "Eff", "Inh", "Amb")] == [0] * 4
    assert "SigBlk:\t0000000000000000" in log
    assert "bpf" not in log.split("CapInh")[1]

    link.send([DNS] * 9)
    sensor.counted(18)
    assert "hook was killed because the sensor is stopping" in sensor.process.stop().stderr


def test_the_service_manager_hears_of_readiness_and_reloads(weir, link, open_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(open_path / "notify"))
        manager.settimeout(60)
        heard = iter(lambda: manager.recv(100), None)
        environment = os.environ | {"NOTIFY_SOCKET": str(open_path / "notify")}
        sensor = Sensor(weir, link, open_path, SETS, env=environment)
        assert [next(heard), next(heard)] == [b"READY=1", b"WATCHDOG=1"]
        sensor.process.send_signal(signal.SIGHUP)
        assert b"RELOADING=1" in heard
        assert next(word for word in heard if word != b"WATCHDOG=1") == b"READY=1"
        sensor.process.send_signal(signal.SIGTERM)
        assert b"STOPPING=1" in heard


def test_the_log_has_the_sizes_that_were_chosen(weir, link, open_path):
    config = 'topn_ip 10\ntrigger "flood" "floods > 0"\n'
    sensor = Sensor(weir, link, open_path, config + "kernel_memory 4GiB\n")
    sensor.process.wait_for("each recorder holds 32,768 packets, each flow table has")
    assert "cut from" not in sensor.process.stderr
    sensor.reload(config + "kernel_memory 200MiB\nrecorder_packets 1048576\n")
    sensor.process.wait_for("packets (cut from 1,048,576)")


def test_systemd_accepts_the_unit(tmp_path, systemd_analyze):
    unit = tmp_path / "weir.service"
    text = (SOURCE / "packaging/weir.service").read_text()
    unit.write_text(text.replace("/usr/bin/weir", str(WEIR)))
    result = systemd_analyze("verify", "--man=no", unit)
    assert "weir" not in result.stdout + result.stderr
    systemd_analyze("security", "--offline=yes", "--threshold=30", unit)
