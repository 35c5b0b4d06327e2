"""A cgroup for one test, so that weir attaches to no other."""

import contextlib
import errno
import itertools
import os
import tempfile
from pathlib import Path

from .environment import IN_VM
from .process import run, wait_until

_serial = itertools.count()


class Cgroup(contextlib.ExitStack):
    """`watching` and `running` give the start of a command line."""

    def __init__(self):
        super().__init__()
        found = run("findmnt", "-nt", "cgroup2", "-o", "TARGET", status=None).stdout.split()
        root = found[0] if found else self._mount()
        self.path = Path(root, f"weir-test-{os.getpid()}-{next(_serial)}")
        self.path.mkdir()
        self.callback(self._remove)

    def _mount(self):
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="weir-cgroup-"))
        run("mount", "-t", "cgroup2", "none", folder)
        self.callback(run, "umount", folder)
        return folder

    def _remove(self):
        (self.path / "cgroup.kill").write_text("1")
        for folder, _, _ in os.walk(self.path, topdown=False):
            wait_until(lambda f=folder: _removed(f), f"an empty {folder}")

    def running(self):
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self.path)]

    def watching(self, namespace):
        """For weir, which then sees this cgroup as the root. In a guest it gets the real root."""
        mount = ["sh", "-c", 'mount -t cgroup2 none /sys/fs/cgroup && exec "$@"', "sh"]
        return [*self.running(), *namespace.command(*["unshare", "--cgroup"] * (not IN_VM), *mount)]


def _removed(folder):
    try:
        os.rmdir(folder)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return False
    return True
