"""The archive and the image, in roots that lack whatever a build machine has."""

import json
import re
import shutil

import pytest
import yaml

from alerts.receiver import Receiver
from harness import SOURCE, Process, line_of, run, traffic_file, wait_until
from harness.packets import udp_frame
from harness.terminal import Terminal
from roots import AUTHORITIES, DEBIANS, VERSION, Root, clean_debian, unpack_archive, unpack_image

PROBE = udp_frame("198.18.0.1", 4000, "198.19.0.1", 9, size=60)
DAEMONSET = yaml.safe_load((SOURCE / "packaging/daemonset.yml").read_text())
(CONTAINER,) = DAEMONSET["spec"]["template"]["spec"]["containers"]
CAPABILITIES = CONTAINER["securityContext"]["capabilities"]["add"]


def bare_root(folder, link):
    shutil.copytree("/lib/terminfo", folder / "usr/share/terminfo")
    unpack_archive(folder / "usr/local")
    return Root(folder, link.receiver)


@pytest.fixture(params=["bare", "image", *DEBIANS])
def root(request, tmp_path, link):
    if request.param == "bare":
        return bare_root(tmp_path / "root", link)
    if request.param == "image":
        path, settings = unpack_image(tmp_path)
        return Root(path, link.receiver, settings["process"]["args"][0], CAPABILITIES)
    unpack_archive(clean_debian(request.param, tmp_path / "root") / "usr/local")
    return Root(tmp_path / "root", link.receiver)


@pytest.fixture
def webhook(link, closing, tmp_path):
    """It has a `certificate` of its own making, for 127.0.0.1 and hooks.test."""
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split()
    names = "subjectAltName=IP:127.0.0.1,DNS:hooks.test"
    both = run("openssl", *words, "-addext", names, "-keyout", "-").stdout
    (tmp_path / "server.pem").write_text(both)
    receiver = closing(Receiver(link.receiver, tmp_path / "server.pem"))
    receiver.certificate = both[both.index("-----BEGIN CERTIFICATE") :]
    return receiver


@pytest.fixture
def resolver(root):
    """A name server in the root's namespace, which the root then uses."""
    records = "--host-record=hooks.test,127.0.0.1", "--host-record=printer.test,198.19.0.1"
    options = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --listen-address=127.0.0.1"
    root.namespace.start("dnsmasq", *options.split(), *records).wait_for("started")
    root.write("etc/resolv.conf", "nameserver 127.0.0.1\n")
    # A static program must not try to load plug-ins that belong to another glibc.
    root.write("etc/nsswitch.conf", "hosts: compat [!SUCCESS=return] dns\n")


def test_a_sensor_counts_notifies_and_draws_pages(root, link, webhook):
    root.write(AUTHORITIES, webhook.certificate)
    rules = 'bpf "mine" "probe" "udp port 9"\ntrigger "busy" "mine.probe > 1 pps"\n'
    root.write("etc/weir/weir.conf", rules + webhook.line)
    with Process(*root.command(root.program, *CONTAINER["args"], "-i", link.rx)) as sensor:
        sensor.wait_for("listening on rx0")
        link.send([PROBE] * 1000)
        assert webhook.wait_for(1)[0]["event"] == "trigger"
        wait_until(lambda: root.reports("--last", "60s")[0]["total"]["packets"] == 1000)
        sensor.stop()
    (stored,) = root.reports("-o", "/var/lib/weir", "--sum")
    assert line_of(stored, "mine", "probe") == (1000, 60_000)
    (capture,) = root.state.glob("captures/*.pcap")
    assert run("tcpdump", "-n", "--count", "-r", capture).stdout == "1000 packets\n"
    root.weir("report", "-o", "/var/lib/weir")
    assert "mine" in (root.state / "www/index.html").read_text()


def test_top_draws_in_utf8_and_looks_names_up(root, link, resolver, closing, tmp_path):
    # No root has this locale, as when ssh has brought the name from a desktop.
    command = root.command(root.program, "top", "-i", link.rx, TERM="tmux", LANG="de_DE.UTF-8")
    terminal = closing(Terminal(command, tmp_path / "terminal", size=(120, 40)))
    terminal.expect("rx0", "─")
    link.send([PROBE] * 100)
    terminal.expect("198.19.0.1")
    terminal.press("n").expect("printer.test")
    terminal.press("q").wait()


def test_a_webhook_is_found_by_name_and_verified(root, webhook, resolver):
    root.write("etc/weir/weir.conf", webhook.line.replace("127.0.0.1", "hooks.test"))
    assert "certificate" in root.weir("check", "--notify", status=1).stderr
    root.write(AUTHORITIES, webhook.certificate)
    root.weir("check", "--notify")
    assert webhook.events == ["test"]


@pytest.mark.parametrize(
    "file", ["etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem", "etc/ssl/cert.pem"]
)
def test_the_authorities_of_other_distributions_are_found(file, link, webhook, tmp_path):
    root = bare_root(tmp_path / "root", link)
    root.write("etc/weir/weir.conf", webhook.line)
    assert "install the package ca-certificates" in root.weir("check", "--notify", status=1).stderr
    assert re.search("Webhooks over TLS +NO", root.weir("check", "--system").stdout)
    root.write(file, webhook.certificate)
    root.weir("check", "--notify")
    assert file in root.weir("check", "--system").stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("packer", ["gzip", "xz", "zstd", "bzip2", "lz4"])
def test_files_need_no_plug_in(encoding, packer, link, tmp_path):
    root = bare_root(tmp_path / "root", link)
    capture = traffic_file(tmp_path / "in.pcap", "port-scan")
    (root.path / "packed").write_bytes(run(packer, "-c", capture, text=False).stdout)
    (root.path / "conf").write_text('sysname "Zürich €"\nsuspects on\n', encoding=encoding)
    words = "--format", "json", "-f", root.path / "conf", "-r", capture
    expected = json.loads(run(root.path / "usr/local/bin/weir", "dump", *words).stdout)
    (report,) = root.reports("-f", "/conf", "-r", "/packed")
    assert report["sysname"] == "Zürich €"
    assert report["total"] == expected["total"] and report["total"]["packets"] > 0


def test_the_examples_for_containers_ask_for_the_same():
    manual = (SOURCE / "docs/guide/install.md").read_text()
    command = manual.partition("docker run")[2].partition("```")[0]
    assert re.findall(r"--cap-add (\w+)", command) == CAPABILITIES
    assert CONTAINER["image"] == f"localhost/weir:{VERSION}" and CONTAINER["image"] in manual
