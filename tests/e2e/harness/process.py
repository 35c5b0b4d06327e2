"""Running programs, and waiting for conditions rather than for times."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time

from .environment import patience


def wait_until(condition, what=None, timeout=30, interval=0.02):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + patience(timeout)
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(interval)
    return result


def run(*command, status=0, timeout=120, text=True, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    words = [str(word) for word in command]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        words, stderr=subprocess.PIPE, text=text, timeout=patience(timeout), **options
    )
    assert status in (None, result.returncode), (
        f"{shlex.join(words)} exited with {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


class Process:
    """A program in the background. Its output goes to files, so it never blocks on a pipe."""

    def __init__(self, *command, **options):
        self.words = [str(word) for word in command]
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        defaults = {"stdin": subprocess.DEVNULL, "stdout": self._stdout, "stderr": self._stderr}
        self.popen = subprocess.Popen(self.words, start_new_session=True, **defaults | options)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return _text_so_far(self._stdout)

    @property
    def stderr(self):
        return _text_so_far(self._stderr)

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, text, count=1, timeout=30):
        """Waits until the program has printed `text`, on either stream, `count` times."""

        def printed():
            running = self.running
            found = (self.stdout + self.stderr).count(text) >= count
            assert found or running, f"it ended without printing {text!r}: {self}"
            return found

        wait_until(printed, f"{text!r} from {shlex.join(self.words)}", timeout)
        return self

    def send_signal(self, number):
        self.popen.send_signal(number)

    def wait(self, status=0, timeout=60):
        """Waits for the end and checks the exit status, unless `status` is None."""
        self.popen.wait(patience(timeout))
        assert status in (None, self.popen.returncode), f"expected status {status}: {self}"
        return self

    def stop(self, number=signal.SIGTERM, status=0, timeout=60):
        self.send_signal(number)
        return self.wait(status, timeout)

    def kill(self):
        """`kill -9`, for the program and its children."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def __repr__(self):
        return f"{shlex.join(self.words)} (status {self.popen.returncode})\n{self.stderr}"


def _text_so_far(file):
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")
