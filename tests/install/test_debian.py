"""The package, as apt installs, upgrades and purges it in clean roots of Debian."""

import os
import shutil

import pytest

from harness import Process, line_of, run
from harness.packets import udp_frame
from roots import DEBIANS, Root, clean_debian, package

PROBE = udp_frame("198.18.0.1", 4000, "198.19.0.1", 9, size=60)
CAPABILITIES = "+bpf,+perfmon,+net_admin,+net_raw"
# As weir.service runs it.
AS_SERVICE = "setpriv --reuid weir --regid weir --clear-groups".split()
AS_SERVICE += ["--inh-caps", CAPABILITIES, "--ambient-caps", CAPABILITIES]


def install(root, deb):
    """apt downloads outside the namespace, which has no way out, and installs inside it."""
    shutil.copy(deb, root.path / "tmp/weir.deb")
    words = "apt-get -qq --yes --no-install-recommends install /tmp/weir.deb".split()
    words += ["-o", "Dpkg::Options::=--force-confdef"]  # As if Enter answered each question.
    run("chroot", root.path, *words, "--download-only", timeout=600)
    root.run("env", "DEBIAN_FRONTEND=noninteractive", *words, timeout=600)
    root.run("chown", "weir:weir", "/var/lib/weir")  # As systemd does for StateDirectory=.


def count_probes(root, link, packets):
    words = "weir", "run", "-i", link.rx, "-o", "/var/lib/weir"
    with Process(*root.command(*AS_SERVICE, *words)) as sensor:
        sensor.wait_for("listening on rx0 (xdp)")
        link.send([PROBE] * packets)
        sensor.stop()
    root.run(*AS_SERVICE, "weir", "report", "-o", "/var/lib/weir")


def probes_stored(root):
    return sum(line_of(each, "mine", "probe")[0] for each in root.reports("-o", "/var/lib/weir"))


def add_rule(root):
    with open(root.path / "etc/weir/weir.conf", "a") as config:
        config.write('bpf "mine" "probe" "udp port 9"\n')


@pytest.mark.parametrize("debian", DEBIANS)
def test_it_installs_counts_and_leaves_the_history(debian, link, tmp_path):
    root = Root(clean_debian(debian, tmp_path / "root"), link.receiver, "weir")
    install(root, package())
    assert root.run("sh", "-c", "command -v cc gcc clang bpftool", status=None).stdout == ""
    assert root.run("dpkg", "--verify", "weir").stdout == ""
    assert list(root.path.glob("etc/systemd/**/weir*")) == []
    for example in root.path.glob("usr/share/weir/*.conf"):
        root.weir("check", "-f", f"/{example.relative_to(root.path)}")

    add_rule(root)
    count_probes(root, link, 1000)
    assert probes_stored(root) == 1000 and (root.state / "www/index.html").exists()
    root.run("dpkg", "--purge", "weir")
    assert not (root.path / "etc/weir").exists() and (root.state / "history.db").exists()


@pytest.mark.debootstrap
def test_an_upgrade_keeps_the_configuration_and_the_history(link, tmp_path):
    root = Root(clean_debian("12", tmp_path / "root"), link.receiver, "weir")
    install(root, os.environ["WEIR_RELEASED_DEB"])
    add_rule(root)
    root.write("etc/default/weir", 'WEIR_OPTIONS="-i eth1 --mirror"\n')
    count_probes(root, link, 1000)
    files = [root.path / name for name in ("etc/weir/weir.conf", "etc/default/weir")]
    settings = [file.read_text() for file in files]
    before = root.reports("-o", "/var/lib/weir")
    old_version = root.weir("--version").stdout

    install(root, package())
    assert root.weir("--version").stdout != old_version
    assert [file.read_text() for file in files] == settings
    assert (root.path / "lib/systemd/system/weir.service").exists()
    count_probes(root, link, 500)
    after = root.reports("-o", "/var/lib/weir")
    for old, new in zip(before, after, strict=False):
        assert (new["start"], new["sets"]) == (old["start"], old["sets"])
    assert probes_stored(root) == 1500
