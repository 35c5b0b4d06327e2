"""Network namespaces, and a quiet veth pair between two of them."""

import contextlib
import ctypes
import errno
import itertools
import json
import os
import socket
import time
from pathlib import Path

from . import packets
from .environment import IN_VM, TRAFFIC
from .process import Process, run, wait_until

_libc = ctypes.CDLL(None, use_errno=True)
_serial = itertools.count()


def _join(namespace_file):
    if _libc.setns(namespace_file.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Namespace:
    """A network namespace with only lo, in which new interfaces start without IPv6."""

    def __init__(self):
        self.name = f"weir-test-{os.getpid()}-{next(_serial)}"
        self._processes = []
        run("ip", "netns", "add", self.name)
        self.sysctl("net.ipv6.conf.default.disable_ipv6", 1)
        self.ip("link set lo up")

    def close(self):
        for process in self._processes:
            process.kill()
        run("ip", "netns", "delete", self.name)

    def command(self, *words):
        """The command line that runs `words` here, with this namespace's own /sys."""
        return ["ip", "netns", "exec", self.name, *map(str, words)]

    def run(self, *words, **options):
        return run(*self.command(*words), **options)

    def start(self, *words, **options):
        """Starts a program that is killed, at the latest, with the namespace."""
        self._processes.append(Process(*self.command(*words), **options))
        return self._processes[-1]

    def ip(self, *commands):
        """Runs each string as a command of ip(8)."""
        return run("ip", "-n", self.name, "-batch", "-", input="\n".join(commands) + "\n").stdout

    def interface(self, name):
        """What `ip -details -statistics link show` knows, as a dictionary."""
        return json.loads(
            run("ip", "-n", self.name, "-j", "-d", "-s", "link", "show", name).stdout
        )[0]

    def sysctl(self, name, value):
        with self.entered():
            Path("/proc/sys", name.replace(".", "/")).write_text(f"{value}\n")

    @contextlib.contextmanager
    def entered(self):
        """Moves this thread here for a while. Sockets made meanwhile stay here."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as here:
            _join(here)
            try:
                yield
            finally:
                _join(home)

    def send(self, interface, frames):
        """Sends one frame, or each of many, exactly once from a packet socket."""
        with self.entered():
            sender = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        with sender:
            sender.bind((interface, 0))
            for frame in [frames] if isinstance(frames, bytes) else frames:
                if not _try_send(sender, frame):
                    wait_until(lambda f=frame: _try_send(sender, f), "room on the link", 5, 0.001)
        _settle()


def _try_send(sender, frame):
    try:
        return sender.send(frame)
    except OSError as error:
        if error.errno != errno.ENOBUFS:
            raise
        return 0


def _settle():
    # Before Linux 6.5 a busy CPU leaves received frames to ksoftirqd, which needs a turn.
    if IN_VM:
        time.sleep(0.1)


class Link:
    """A veth pair from `sender` (tx0) to `receiver` (rx0), carrying only what a test sends.

    The receiver owns 198.18.0.0/15 and 2001:db8::/32: address frames to those. It has no route
    back, so it answers nothing until connect() is called.
    """

    sender_ip, receiver_ip = "192.0.2.1", "192.0.2.2"
    sender_ip6, receiver_ip6 = "fd00::1", "fd00::2"

    def __init__(self, sender, receiver, tx="tx0", rx="rx0", mtu=1500):
        self.sender, self.receiver, self.tx, self.rx, self.mtu = sender, receiver, tx, rx, mtu
        receiver.ip(
            "route replace local 198.18.0.0/15 dev lo", "route replace local 2001:db8::/32 dev lo"
        )
        self.create()

    def create(self):
        """Makes the pair, as at first or after delete()."""
        self.sender.ip(
            f"link add {self.tx} address {packets.SENDER_MAC} mtu {self.mtu} type veth peer name "
            f"{self.rx} address {packets.RECEIVER_MAC} mtu {self.mtu} netns {self.receiver.name}",
            f"link set {self.tx} arp off up",
        )
        self.receiver.ip(f"link set {self.rx} arp off up")
        self.wait_until_up()

    def wait_until_up(self):
        """A device drops what it is given until the kernel has noticed its carrier."""
        for side, name in (self.sender, self.tx), (self.receiver, self.rx):
            wait_until(lambda s=side, n=name: s.interface(n)["operstate"] == "UP", f"{name} up")

    def delete(self):
        self.sender.ip(f"link delete {self.tx}")

    def disown_frames(self):
        """Gives the receiving end another MAC address. Every hook still sees what is sent, but the
        receiver's stack then drops it at once, which makes millions of frames cheaper."""
        self.receiver.ip(f"link set {self.rx} address 02:00:00:00:00:03")

    def connect(self, ipv6=False, arp=False):
        """Gives both ends addresses and routes, so that the receiver answers for all it owns.

        Neighbours are static unless `arp` is set. With `ipv6` the ends send a few MLD reports.
        """
        self._address(self.sender, self.tx, self.sender_ip, self.sender_ip6, ipv6, arp)
        self._address(self.receiver, self.rx, self.receiver_ip, self.receiver_ip6, ipv6, arp)
        families = [(self.sender_ip, self.receiver_ip, "198.18.0.0/15")]
        families += [(self.sender_ip6, self.receiver_ip6, "2001:db8::/32")] if ipv6 else []
        for near, far, owned in families:
            self.sender.ip(f"route add {owned} via {far}")
            if not arp:
                self.sender.ip(f"neigh replace {far} lladdr {packets.RECEIVER_MAC} dev {self.tx}")
                self.receiver.ip(f"neigh replace {near} lladdr {packets.SENDER_MAC} dev {self.rx}")
        return self

    @staticmethod
    def _address(side, name, address, address6, ipv6, arp):
        side.ip(
            f"link set {name} arp {'on' if arp else 'off'} addrgenmode none",
            f"address add {address}/24 dev {name}",
        )
        if ipv6:
            side.sysctl(f"net.ipv6.conf.{name}.accept_ra", 0)
            side.sysctl(f"net.ipv6.conf.{name}.disable_ipv6", 0)
            side.ip(f"address add {address6}/64 dev {name} nodad")

    def send(self, frames):
        """Frames that come in at the receiver."""
        self.sender.send(self.tx, frames)

    def send_back(self, frames):
        """Frames that go out at the receiver."""
        self.receiver.send(self.rx, frames)

    def traffic(self, *arguments, **options):
        """Runs weir-traffic on the sender's end, to completion."""
        result = self.sender.run(TRAFFIC, "-i", self.tx, *arguments, **options)
        _settle()
        return result

    def start_traffic(self, *arguments):
        return self.sender.start(TRAFFIC, "-i", self.tx, *arguments)
