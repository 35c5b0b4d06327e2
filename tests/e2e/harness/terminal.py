"""A program on a real terminal: a tmux server of its own."""

import os
import shlex
from pathlib import Path

from .process import run, wait_until


class Terminal:
    """Runs `command` in `folder`, under a shell that stays to report the status and tty modes."""

    def __init__(self, command, folder, size=(80, 24), environment=(), stdin=None):
        self.folder = Path(folder)
        self.folder.mkdir()
        self._socket = self.folder / ".tmux"
        variables = {"LC_ALL": "C.UTF-8", "TZ": "UTC", "NO_COLOR": "", **dict(environment)}
        words = ["env", *(f"{name}={value}" for name, value in variables.items()), *command]
        program = shlex.join(["sh", "-c", 'echo $$ >.pid; exec "$@"', "sh", *map(str, words)])
        if stdin:
            program += f" <{shlex.quote(str(stdin))}"
        script = (
            f"trap : INT; ulimit -c 0; stty -g >.before; {program}; status=$?; stty -g >.after; "
            "echo $status >.status; exec sleep 600"
        )
        columns, rows = size
        self.tmux(
            *("start-server", ";", "set", "-g", "status", "off", ";"),
            *("set", "-g", "default-terminal", "tmux-256color", ";"),
            *("new-session", "-d", "-x", columns, "-y", rows, "-c", self.folder),
            *("sh", "-c", script),
        )

    def tmux(self, *words, **options):
        command = "tmux", "-u", "-f", os.devnull, "-S", self._socket, *words
        return run(*command, encoding="utf-8", **options).stdout

    def close(self):
        self.tmux("kill-server", status=None)

    @property
    def pid(self):
        return int(wait_until(lambda: self._read(".pid")))

    @property
    def status(self):
        """None while the program runs."""
        text = self._read(".status")
        return int(text) if text else None

    def _read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def press(self, *keys):
        """Keys by tmux's names, such as Down or C-u."""
        self.tmux("send-keys", "--", *keys)
        return self

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)
        return self

    def click(self, text, button=0):
        """On the first character of `text`. Button 65 is the wheel, downwards."""
        lines = self.expect(text).splitlines()
        row = next(index for index, line in enumerate(lines) if text in line)
        x, y = lines[row].index(text) + 1, row + 1
        if self.tmux("display", "-p", "#{mouse_sgr_flag}") == "1\n":
            down, up = (f"\x1b[<{button};{x};{y}{end}".encode() for end in "Mm")
        else:
            down, up = (b"\x1b[M" + bytes([32 + code, 32 + x, 32 + y]) for code in (button, 3))
        self.tmux("send-keys", "-H", *(down + up * (button == 0)).hex(" ").split())
        return self

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)
        return self

    def until(self, condition, what, colours=False):
        """Waits for a screen that meets `condition`, and returns it."""

        def met():
            ended = self.status is not None
            screen = self.screen(colours)
            assert condition(screen) or not ended, f"it ended before showing {what}"
            return condition(screen) and screen

        try:
            return wait_until(met, what, interval=0.05)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def expect(self, *texts, without=()):
        return self.until(
            lambda screen: (
                all(t in screen for t in texts) and all(t not in screen for t in without)
            ),
            f"{texts} without {without}",
        )

    def wait(self, status=0):
        """Waits for the end, and checks the status and that the terminal is as it was."""
        wait_until(lambda: self.status is not None, "the program's end")
        assert self.status == status, self.screen()
        assert self._read(".after") == self._read(".before")
        modes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}"
        wait_until(lambda: self.tmux("display", "-p", modes) == "0 1 0 0\n", "the normal screen")
        return self
