"""A host with a container and a far peer, on which the situations are played."""

import contextlib
import json
import sys
from pathlib import Path

from harness import IN_VM, Link, Process, wait_until

from . import situations
from .situations import CONTAINER, HANDED_OVER, HIDDEN, HOST, SITUATIONS, port_of, published

PROCESS = "pid", "name", "unit"
NAT = f"""
table ip nat {{
    chain in {{
        type nat hook prerouting priority dstnat
        ip daddr {HOST} tcp dport {port_of(published)} dnat to {CONTAINER}
    }}
    chain out {{
        type nat hook postrouting priority srcnat
        ip saddr {HIDDEN} masquerade
    }}
}}
"""


class Stage:
    """Once it is made, the sockets that are to be older than the monitor are open."""

    def __init__(self, namespaces, cgroup, folder):
        self.folder = folder
        self.link = Link(namespaces(), namespaces()).connect(ipv6=True)
        host, far, container = self.link.receiver, self.link.sender, namespaces()
        Link(container, host, "tx1", "rx1")
        host.ip("link set rx1 arp on", "address add 10.9.0.1/24 dev rx1")
        container.ip(
            "link set tx1 arp on",
            *(f"address add {address}/24 dev tx1" for address in (CONTAINER, HIDDEN)),
            "route add default via 10.9.0.1",
        )
        far.ip(f"route add {CONTAINER} via {HOST}")
        host.sysctl("net.ipv4.ip_forward", 1)
        host.run("nft", "-f", "-", input=NAT)

        def command(role):
            words = folder, cgroup.path, f"/run/netns/{container.name}", 8 if IN_VM else 3
            return sys.executable, "-B", Path(situations.__file__), role, *words

        self.far = far.start(*command("far"))
        # Not `ip netns exec`, which would hide the cgroups that the players move to.
        inside = *cgroup.running(), "nsenter", f"--net=/run/netns/{host.name}"
        self.host = cgroup.enter_context(Process(*inside, *command("host")))
        self.far.wait_for("ready")
        self.host.wait_for("ready")

    def play(self):
        (self.folder / "go").touch()
        self.host.wait()

    def play_handovers(self):
        """Begins the play, and returns once each socket that changes hands has reached its user."""

        def has_user(port):
            with contextlib.suppress(OSError, TypeError, ValueError):
                owner = self.owner_of(port)
                return Path(f"/proc/{owner['pid']}/comm").read_text().strip() == owner["name"]

        (self.folder / "go").touch()
        wait_until(lambda: all(has_user(port_of(play)) for play in HANDED_OVER), "the handovers")

    def owner_of(self, port):
        """As weir's JSON has it, or None."""
        path = self.folder / str(port)
        return json.loads(path.read_text()) if path.exists() else None

    def player_of(self, port):
        """The pid of the process that began the situation, which may have left it to another."""
        return int((self.folder / f"ready-host-{port}").read_text())

    def judge(self, report):
        """For each situation: right, unknown or wrong."""
        return {title: self._verdict(port, report) for port, (title, _, _) in SITUATIONS.items()}

    def _verdict(self, port, report):
        rows = [row for row in report["conversations"] if port in (row["sport"], row["cport"])]
        assert rows, f"nothing was counted on port {port}"
        named, owner = [row.get("process") for row in rows], self.owner_of(port)
        if IN_VM:
            # There weir has the real root, so the far side is a container too, and may be named.
            known = [{k: v for k, v in row.items() if k in PROCESS} for row in report["processes"]]
            ours = owner if owner in known else None
            named = [ours if (p or {}).get("name") == f"far{port}" else p for p in named]
        if any(process not in (None, owner) for process in named):
            print(port, "is of", owner, "and not", named)
            return "wrong"
        return "right" if named[0] == owner else "unknown"
