"""What the package's units and scripts do, as far as that shows without systemd."""

import configparser
import shlex
import socket
import threading

import pytest

from harness import SOURCE, WEIR, run, write_pcap
from harness.packets import udp_frame
from harness.sensor import Sensor

OWNER, STRANGER = 64001, 64002


def service(name):
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(SOURCE / "packaging" / name)
    return unit["Service"]


def may_read(path, group):
    identity = f"--reuid={STRANGER}", f"--regid={group}", "--clear-groups"
    return run("setpriv", *identity, "cat", path, status=None).returncode == 0


@pytest.fixture
def write_pages(weir, open_path):
    """Call it with a umask, for a folder like /var/lib/weir that belongs to OWNER."""

    def write(umask):
        folder = open_path / "lib/weir"
        folder.mkdir(parents=True)
        capture = write_pcap(open_path / "a.pcap", [udp_frame("198.18.0.1", 1, "198.19.0.1", 9)])
        weir.run("run", "-r", capture, "-o", folder)
        run("sh", "-c", f'umask {umask} && exec "$@"', "sh", WEIR, "report", "-o", folder)
        run("chown", "-R", f"{OWNER}:{OWNER}", folder)
        return folder

    return write


@pytest.mark.kernel
def test_the_units_let_only_the_group_read_the_pages(write_pages):
    folder = write_pages(service("weir-report.service")["UMask"])
    page = folder / "www/index.html"
    assert may_read(page, OWNER) and not may_read(page, STRANGER)

    (folder / "note").write_text("what a program of exec= left, with a wide mode")
    (folder / "note").chmod(0o644)
    folder.chmod(int(service("weir.service").get("StateDirectoryMode", "0755"), 8))
    assert may_read(folder / "note", OWNER) and not may_read(folder / "note", STRANGER)


@pytest.mark.kernel
@pytest.mark.parametrize(("old", "closes"), [("0.1.0", True), ("", True), ("0.2.0", False)])
def test_an_upgrade_closes_the_pages_of_the_first_release(write_pages, open_path, old, closes):
    folder = write_pages("0022")
    page = folder / "www/index.html"
    assert may_read(page, STRANGER)

    # In mounts of its own the script finds that folder, the user weir, and no systemd.
    (open_path / "passwd").write_text(f"weir:x:{OWNER}:{OWNER}::/var/lib/weir:/bin/false\n")
    mounts = 'mount --bind "$0/lib" /var/lib && mount --bind "$0/passwd" /etc/passwd'
    mounts += ' && mount -t tmpfs run /run && exec "$@"'
    postinst = "sh", SOURCE / "packaging/debian/postinst", "configure", old
    run("unshare", "--mount", "sh", "-c", mounts, open_path, *postinst)
    assert may_read(page, OWNER) and may_read(page, STRANGER) != closes
    assert bool(run("find", folder, "-perm", "/o=rwx").stdout) != closes


def test_reloading_needs_only_the_shell(weir, link, open_path):
    sensor = Sensor(weir, link, open_path, "")
    command = shlex.split(service("weir.service")["ExecReload"])
    assert command[0] == "/bin/sh"
    run(*command, env={"MAINPID": str(sensor.process.pid), "PATH": "/nonexistent"})
    sensor.process.wait_for("configuration reloaded")


def deny_every_name(server):
    while (query := server.recvfrom(512))[0]:
        server.sendto(query[0][:2] + b"\x81\x83" + query[0][4:], query[1])  # NXDOMAIN


@pytest.mark.parametrize(
    ("dns_answers", "more", "retries"),
    [(False, "", True), (True, "", False), (False, "no_such_directive\n", False)],
    ids=["no-dns", "no-such-host", "no-dns-and-a-real-fault"],
)
def test_systemd_retries_only_while_dns_is_down(link, open_path, dns_answers, more, retries):
    (open_path / "weir.conf").write_text('bpf "hosts" "backup" "host backup.example"\n' + more)
    (open_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    (open_path / "nsswitch.conf").write_text("hosts: dns\n")
    mounts = 'for f in resolv nsswitch; do mount --bind "$0/$f.conf" /etc/$f.conf || exit 9; done'
    words = WEIR, "run", "-i", link.rx, "-f", open_path / "weir.conf", "-o", open_path / "out"

    with link.receiver.entered():
        server = socket.socket(type=socket.SOCK_DGRAM)
    with server:
        if dns_answers:
            server.bind(("127.0.0.1", 53))
            thread = threading.Thread(target=deny_every_name, args=[server], daemon=True)
            thread.start()
        result = link.receiver.run(
            "sh", "-c", mounts + '; exec "$@"', open_path, *words, status=None
        )
        if dns_answers:
            server.sendto(b"", server.getsockname())
            thread.join()

    assert "backup.example" in result.stderr and result.returncode != 0
    final = service("weir.service")["RestartPreventExitStatus"].split()
    assert (str(result.returncode) not in final) == retries
