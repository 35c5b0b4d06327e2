"""The files of a release, and root folders in which to run them."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, parse_reports, run

RELEASE = Path(os.environ.get("WEIR_RELEASE", BUILD / "release"))
VERSION = re.search(r"project\(weir VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
NATIVE = run("dpkg", "--print-architecture").stdout.strip()
ARCHITECTURES = sorted(file.stem.split("_")[-1] for file in RELEASE.glob("*.deb"))
DEBIANS = [pytest.param(number, marks=pytest.mark.debootstrap) for number in ("12", "13")]
AUTHORITIES = "etc/ssl/certs/ca-certificates.crt"

# `ip netns exec` has made a mount namespace, so these mounts end with the command.
ENTER = """cd "$0"
    mount --bind . . && cd "$0"
    mount -t proc proc proc
    mount --rbind /sys sys
    mount --rbind /dev dev
    mount --bind "$1/run" run
    mount --bind "$1/state" var/lib/weir
    mount -o "remount,bind,$2" .
    shift 2
    exec "$@"
"""


def package(arch=NATIVE):
    return RELEASE / f"weir_{VERSION}_{arch}.deb"


def archive(arch=NATIVE):
    return RELEASE / f"weir-{VERSION}-linux-{arch}.tar.xz"


def image(arch=NATIVE):
    return RELEASE / f"weir-{VERSION}-{arch}.oci.tar"


def unpack_archive(folder, arch=NATIVE):
    folder.mkdir(parents=True, exist_ok=True)
    run("tar", "-xf", archive(arch), "-C", folder, "--strip-components=1")
    return folder


def unpack_image(folder):
    """Returns the image's root and its settings."""
    run("skopeo", "copy", f"oci-archive:{image()}", f"oci:{folder}/layout:weir")
    run("umoci", "unpack", "--image", f"{folder}/layout:weir", folder / "bundle")
    return folder / "bundle/rootfs", json.loads((folder / "bundle/config.json").read_text())


def clean_debian(number, folder):
    """A copy of the root that scripts/check-install has bootstrapped."""
    run("cp", "-a", Path(os.environ["WEIR_ROOTS"], f"debian-{number}/base"), folder)
    return folder


class Root:
    """Runs commands in a namespace, with `path` as their root and with a clean environment.

    `capabilities` makes it like a container: those are all that a command has or can gain, and only
    /run and /var/lib/weir can be written.
    """

    def __init__(self, path, namespace, program="/usr/local/bin/weir", capabilities=None):
        self.path, self.namespace, self.program = path, namespace, program
        self.capabilities = capabilities
        self.volumes = path.with_name(f"{path.name}-volumes")
        self.state = self.volumes / "state"
        for folder in "proc", "sys", "dev", "run", "var/lib/weir":
            (path / folder).mkdir(parents=True, exist_ok=True)
        for folder in self.state, self.volumes / "run":
            folder.mkdir(parents=True)

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)  # It may be a link to a file of this machine.
        file.write_text(text)

    def command(self, *words, **variables):
        variables = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8", **variables}
        clean = "env", "-i", *(f"{name}={value}" for name, value in variables.items())
        enter = shutil.which("chroot"), "."
        if self.capabilities:
            # capsh changes the root before it gives up the capability to do so.
            held = {f"cap_{name.lower()}" for name in self.capabilities}
            everything = run("capsh", "--decode=1ffffffffff").stdout.split("=")[1].strip()
            dropped = ",".join(set(everything.split(",")) - held)
            enter = shutil.which("capsh"), "--no-new-privs", f"--drop={dropped}", "--chroot=."
            enter, words = (
                (*enter, f"--caps={','.join(held)}=ep", f"--shell={words[0]}", "--"),
                words[1:],
            )
        mode = "ro" if self.capabilities else "rw"
        mounts = "sh", "-ec", ENTER, self.path, self.volumes, mode
        return self.namespace.command(*mounts, *clean, *enter, *words)

    def run(self, *words, **options):
        return run(*self.command(*words), **options)

    def weir(self, *words, **options):
        return self.run(self.program, *words, **options)

    def reports(self, *words):
        return parse_reports(self.weir("dump", "--format", "json", *words).stdout)
