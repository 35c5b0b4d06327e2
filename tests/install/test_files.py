"""What the files of a release hold."""

import json
import re

import pytest

from harness import SOURCE, run
from roots import ARCHITECTURES, RELEASE, VERSION, archive, image, package, unpack_archive

MACHINES = {"amd64": "X86-64", "arm64": "AArch64"}
each_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


def test_the_sums_cover_every_file():
    listed = run("sha256sum", "--check", "SHA256SUMS", cwd=RELEASE).stdout
    files = [file(arch).name for arch in ARCHITECTURES for file in (package, archive, image)]
    assert files and sorted(listed.splitlines()) == sorted(f"{name}: OK" for name in files)


def test_the_version_names_the_commit(tmp_path):
    commit = run("git", "-C", SOURCE, "rev-parse", "HEAD").stdout
    line = run(unpack_archive(tmp_path) / "bin/weir", "--version").stdout
    named = re.fullmatch(rf"weir {VERSION} \(commit ([0-9a-f]{{7,}})(-dirty)?\)\n", line)
    assert named and commit.startswith(named[1])


@each_architecture
def test_the_archive_is_small_and_whole(arch, tmp_path):
    assert archive(arch).stat().st_size <= 30_000_000
    names = run("tar", "-tf", archive(arch)).stdout.split()
    assert {name.split("/")[0] for name in names} == {f"weir-{VERSION}-linux-{arch}"}
    folder = unpack_archive(tmp_path, arch)
    for program in "weir", "weir-report":
        headers = run("readelf", "-hldW", folder / "bin" / program).stdout
        assert MACHINES[arch] in headers and "NEEDED" not in headers and "INTERP" not in headers
        if arch == "arm64":  # Its kernels may have pages of 64 KiB.
            assert set(re.findall(r"^ +LOAD .* (\S+)$", headers, re.MULTILINE)) == {"0x10000"}
    unit = (folder / "lib/systemd/system/weir.service").read_text()
    assert "ExecStart=/usr/local/bin/weir run" in unit
    assert (folder / "share/man/man8/weir.8.gz").exists()
    assert (folder / "share/doc/weir/docs/guide/install.md").exists()


@each_architecture
def test_the_archive_has_the_notice_of_all_that_it_bundles(arch, tmp_path):
    bundled = unpack_archive(tmp_path, arch) / "share/doc/weir/bundled"
    sources = {line.split()[0] for line in (bundled / "SOURCES").read_text().splitlines()}
    assert {"glibc", "openssl", "curl", "libbpf", "rrdtool", "ncurses", "cli11"} <= sources
    assert not sources & {"icu", "openldap", "krb5", "dbus", "libxml2", "pango1.0", "systemd"}
    assert {notice.stem for notice in bundled.glob("*.copyright")} == sources


@each_architecture
def test_lintian_finds_no_fault(arch):
    assert run("lintian", "--allow-root", "--show-overrides", package(arch)).stdout == ""


@each_architecture
@pytest.mark.parametrize("form", ["oci-archive", "docker-archive"])
def test_skopeo_reads_the_image_in_both_forms(arch, form, tmp_path):
    run("skopeo", "copy", f"{form}:{image(arch)}", f"dir:{tmp_path}")  # It checks every digest.
    settings = json.loads(run("skopeo", "inspect", "--config", f"dir:{tmp_path}").stdout)
    assert (settings["os"], settings["architecture"]) == ("linux", arch)
    assert settings["config"]["Entrypoint"] == ["/usr/local/bin/weir"]
