"""What can go wrong with a service, and what only looks as if it had, played by real programs."""

import contextlib
import time
from dataclasses import dataclass

from . import servers
from .internet import FAMILIES, address

THINK = 1.5  # Seconds. It is three times what weir calls slow.
CALLS = 3
BULK = 1_000_000
UNRESOLVED, UNREACHABLE, TIMED_OUT = 6, 7, 28  # What curl exits with.
# The clients are shell commands. $server is the address, and $host is the same as a URL has it.
CURL = "curl -q --silent --show-error --insecure --globoff --noproxy '*' --max-time 60"


def at_once(command):
    return f"for call in $(seq {CALLS}); do ({command}) & done; wait"


def fetch(query="", options="", scheme="https"):
    return at_once(f'{CURL} {options} "{scheme}://$host/?{query}" | wc -c')


def try_to_fetch(arguments):
    return at_once(f"{CURL} {arguments}; echo $?")


def look_up(zone):
    """curl asks for A and AAAA at once, through the C library, which repeats each query once."""
    settings = r"nameserver %s\noptions timeout:3 attempts:2\nsearch .\n"
    return (
        f'printf "{settings}" $server >resolv-$server && '
        "mount --bind resolv-$server /etc/resolv.conf && " + try_to_fetch(f"www$call.{zone}:9")
    )


# An attempt counts as unanswered after three seconds, and weir then needs one more sample.
CONNECT = try_to_fetch("--connect-timeout 6 https://$host/")
KEEP_ALIVE = at_once(f'{CURL} --keepalive-time 1 --rate 15/m "https://$host/"{{a,b}} | wc -c')
LONG_POLL = at_once(f'{CURL} "https://$host/" "https://$host/?think=3" | wc -c')
LATE_REQUEST = at_once(
    r"(sleep 3; printf 'GET / HTTP/1.0\r\n\r\n') | openssl s_client -quiet $host:443 | tail -c 2000"
    " | wc -c"
)
BUSY_PAGES = f'"https://$host:{servers.BUSY_PORT}/"{{a,b,c}}"?think={THINK}"'
BUSY_CALLS = at_once(f"{CURL} -H Connection:close {BUSY_PAGES} | wc -c")
STALL = at_once(f'{CURL} "https://$host/?size={BULK}" | (sleep 3; wc -c)')
SSH = (
    "ssh -F none -i ssh-key -oIdentityAgent=none -oUserKnownHostsFile=/dev/null "
    f"-oStrictHostKeyChecking=no {servers.SSH_USER}@$server 'echo one; sleep 2; echo two' | wc -c"
)
# Only full segments are lost, so that every handshake goes well.
LOSE = "{ip} saddr {server} meta length > 1200 numgen inc mod 8 == 3 drop"
IGNORE = "{ip} daddr {server} drop"
PROHIBIT = "{ip} daddr {server} reject with icmpx admin-prohibited"


@dataclass(frozen=True)
class Scenario:
    name: str
    trouble: str | None  # The one cause that weir must give.
    client: str
    prints: int = 2000  # Each call prints the bytes that it got, or else its exit status.
    port: int = 443
    place: str = "datacentre"
    caller: str = "office"
    rule: str = ""  # For the router's firewall.
    attempts: int = CALLS
    think: float = 0


def _dns(name, trouble, zone, prints=UNRESOLVED, **more):
    return Scenario(name, trouble, look_up(zone), prints, port=53, attempts=2 * CALLS, **more)


SLOW = f"think={THINK}"
SCENARIOS = [
    Scenario("healthy", None, fetch()),
    Scenario("healthy-http", None, fetch(scheme="http"), port=80, place="town"),
    Scenario("healthy-tls12", None, fetch(options="--tls-max 1.2"), place="town"),
    Scenario("bulk", None, fetch(f"size={BULK}"), BULK),
    Scenario("slow-server", "slow-server", fetch(SLOW), place="town", think=THINK),
    Scenario("slow-server-nearby", "slow-server", fetch(SLOW), think=THINK),
    Scenario("slow-server-http", "slow-server", fetch(SLOW, scheme="http"), port=80, think=THINK),
    Scenario("slow-server-tls12", "slow-server", fetch(SLOW, "--tls-max 1.2"), think=THINK),
    Scenario("busy-server", "slow-server", BUSY_CALLS, 6000, servers.BUSY_PORT, think=THINK),
    Scenario("slow-network", "slow-network", fetch(), place="overseas"),
    Scenario("distant-client", "slow-network", fetch(), place="office", caller="overseas"),
    Scenario("loss", "loss", fetch("size=100000"), 100000, place="town", rule=LOSE),
    Scenario("loss-nearby", "loss", fetch("size=300000"), 300000, rule=LOSE),
    Scenario("refusing-port", "refused", try_to_fetch("$host:81"), UNREACHABLE, port=81),
    Scenario("prohibited", "refused", CONNECT, UNREACHABLE, rule=PROHIBIT),
    Scenario("black-hole", "unanswered", CONNECT, TIMED_OUT, rule=IGNORE),
    Scenario("stalled-reader", "stalled", STALL, BULK),
    Scenario("keep-alive", None, KEEP_ALIVE, 4000),
    Scenario("late-request", None, LATE_REQUEST),
    Scenario("long-poll", None, LONG_POLL, 4000),
    Scenario("ssh", None, SSH, 8, port=22, attempts=1),
    _dns("resolver", None, "good.test", UNREACHABLE),
    _dns("nxdomain", None, "missing.test"),
    _dns("servfail", "refused", "broken.test"),
    _dns("dead-resolver", "unanswered", "dead.test", rule=IGNORE),
    _dns("stopped-resolver", "refused", "stopped.test", place="town"),
]


def server_of(scenario, family):
    """Each scenario has an address of its own, so that all can play at once."""
    return address(scenario.place, 10 + SCENARIOS.index(scenario), family)


@contextlib.contextmanager
def staged(internet, folder, scenarios):
    """Gives out the addresses, sets the firewall and starts the servers."""
    rules, addresses = [], {}
    for scenario in scenarios:
        for family, ip in zip(FAMILIES, ("ip", "ip6"), strict=True):
            server = server_of(scenario, family)
            addresses.setdefault((scenario.place, scenario.port), []).append(server)
            rules.append(scenario.rule.format(ip=ip, server=server))
    internet.filter("router", "forward", rules)
    tls = servers.tls_context(folder)
    with contextlib.ExitStack() as stack:
        for (place, port), owned in addresses.items():
            internet.own(place, *owned)
            if port in (80, 443, servers.BUSY_PORT):
                stack.enter_context(servers.web_server(internet[place], port, port != 80 and tls))
            elif port == 22:
                servers.start_sshd(internet[place], folder)
            elif (place, port) == ("datacentre", 53):
                stack.enter_context(servers.resolver(internet[place], owned))
        yield


def play(internet, folder, scenarios):
    """Runs all clients side by side, and checks that each met what its scenario intends."""
    clients = []
    for scenario in scenarios:
        for family in FAMILIES:
            server = server_of(scenario, family)
            script = f"server={server} host={server if family == 4 else f'[{server}]'}\n"
            pinned = ("taskset", "--cpu-list", servers.CPU) if scenario.prints == BULK else ()
            client = internet[scenario.caller].start(
                *pinned, "bash", "-c", script + scenario.client, cwd=folder
            )
            clients.append((scenario, client))
            time.sleep(0.1)  # Or their handshakes would wait for each other.
    for scenario, client in clients:
        expected = [str(scenario.prints)] * min(CALLS, scenario.attempts)
        assert client.wait().stdout.split() == expected, f"{scenario.name}: {client}"
