"""Real programs between two namespaces: the hostile ones are named, and the honest ones are not."""

import random
import socket
import socketserver
import threading

import pytest

from harness import wait_until
from harness.packets import SENDER_MAC
from services import servers

from .checks import named

SERVER = "198.19.0.10"
SSH = "ssh -F none -oIdentityAgent=none -oUserKnownHostsFile=/dev/null -oStrictHostKeyChecking=no"


def only_suspect(dump):
    (suspect,) = dump.report["suspects"]
    return suspect


HPING_RUNS = {
    "syn": ("-S -p 80", {"syn"}),
    "ack": ("-A -p 80", {"ack"}),
    "udp from one port": ("--udp -k -p 7777 -d 200", {"udp"}),
    "ping": ("--icmp", {"icmp"}),
}


@pytest.mark.parametrize("run", HPING_RUNS)
def test_hping3(weir, link, run):
    arguments, vectors = HPING_RUNS[run]
    link.connect()
    with weir.dumping(link) as dump:
        # Its status says only whether any answer came. On a loaded machine it keeps its pace worse
        # than its count, so it is asked for far more than the rate of a flood.
        words = "hping3", "-nq", "-i", "u20", "-c", 10000, *arguments.split(), SERVER
        link.sender.run(*words, status=None)
    suspect = only_suspect(dump)
    assert (suspect["host"], suspect["kind"]) == (SERVER, "flood-target")
    assert {vector["name"] for vector in suspect["vectors"]} == vectors
    assert suspect["evidence"].endswith(f"sent by {link.sender_ip} at home")


# Each cipher gives the server's replies other sizes. The simplest key exchange saves time.
CIPHERS = "chacha20-poly1305@openssh.com", "aes128-gcm@openssh.com", "aes256-ctr"
LOGINS = 36


def ssh_command(number, *options):
    cipher = CIPHERS[number % len(CIPHERS)]
    return " ".join([SSH, "-p 2222 -oKexAlgorithms=curve25519-sha256 -c", cipher, *options])


def test_a_guesser_is_named_and_git_is_not(weir, link, open_path):
    """Both log in equally often at a real sshd on an unusual port. Only one of them gets in."""
    guesser, poller = "192.0.2.66", "192.0.2.77"
    link.connect()
    for address in guesser, poller:
        link.sender.ip(f"address add {address}/24 dev {link.tx}")
        link.receiver.ip(f"neigh replace {address} lladdr {SENDER_MAC} dev {link.rx}")
    servers.start_sshd(link.receiver, open_path, port=2222)
    link.sender.run("git", "init", "-q", "--bare", open_path / "repository")
    askpass = open_path / "askpass"
    askpass.write_text("#!/bin/sh\necho letmein\n")
    askpass.chmod(0o755)

    login = f"{servers.SSH_USER}@{SERVER}"
    with weir.dumping(link) as dump:
        for number in range(LOGINS):
            guess = ssh_command(number, "-b", guesser, "-oPubkeyAuthentication=no", login, "true")
            ask = f"SSH_ASKPASS={askpass}", "SSH_ASKPASS_REQUIRE=force"
            assert "denied" in link.sender.run("env", *ask, *guess.split(), status=255).stderr
            honest = ssh_command(number, "-b", poller, "-i", str(open_path / "ssh-key"))
            git = "git", "-c", f"core.sshCommand={honest}", "ls-remote"
            link.sender.run(*git, f"{login}:{open_path}/repository")
    suspect = only_suspect(dump)
    assert (suspect["host"], suspect["kind"], suspect["count"]) == (guesser, "guessing", LOGINS)
    assert f"failed logins at port 2222 of {SERVER}" in suspect["evidence"]


def test_a_load_test_with_real_requests_is_no_flood(weir, link):
    link.connect()
    with servers.web_server(link.receiver, 80), weir.dumping(link) as dump:
        result = link.sender.run("ab", "-n", 3000, "-c", 50, f"http://{SERVER}/?size=200")
    assert "Failed requests:        0" in result.stdout
    assert dump.report["total"]["packets"] > 3000 * 6
    assert named(dump.report) == set()


class _Tracker(socketserver.StreamRequestHandler):
    def handle(self):
        while self.rfile.readline().strip():
            pass
        peers = b"".join(socket.inet_aton(ip) + (6881).to_bytes(2) for ip in self.server.peers)
        body = b"d8:intervali1800e5:peers%d:%se" % (len(peers), peers)
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def write_torrent(path, tracker):
    """Of a file that nobody has, so that the client keeps looking for peers."""
    info = b"d6:lengthi16384e4:name1:f12:piece lengthi16384e6:pieces20:%se" % bytes(20)
    path.write_bytes(b"d8:announce%d:%s4:info%se" % (len(tracker), tracker.encode(), info))


@pytest.mark.parametrize("reachable", [True, False], ids=["a third answer", "none answers"])
def test_a_bittorrent_client_is_no_scanner_if_peers_answer(weir, link, open_path, reachable):
    """A tracker names 150 peers on BitTorrent's default port. Those in 198.18.0.0/16 are gone.

    If all are gone, the client's packets are those of a sweep. That run shows that the other one
    has enough failures to be named, and is spared only for its successes.
    """
    link.connect()
    rules = "add table ip t; add chain ip t in { type filter hook input priority 0; };"
    rules += "add rule ip t in ip daddr 198.18.0.0/16 tcp dport 6881 counter reject with tcp reset"
    link.receiver.run("nft", rules)
    rng = random.Random(1)
    with link.receiver.entered():
        tracker = socketserver.TCPServer((SERVER, 6969), _Tracker)
    live = 50 if reachable else 0
    tracker.peers = [
        f"198.{19 if n < live else 18}.{n + 1}.{rng.randint(1, 254)}" for n in range(150)
    ]
    rng.shuffle(tracker.peers)
    write_torrent(open_path / "f.torrent", f"http://{SERVER}:6969/announce")
    # With these options aria2 talks to nobody but the tracker and the peers that it names.
    aria = "aria2c --no-conf --enable-dht=false --enable-peer-exchange=false --bt-max-peers=0"
    aria += f" --listen-port=6881 --disable-ipv6 -q {open_path}/f.torrent -d"
    link.receiver.start(*aria.split(), open_path / "peer", "--bt-exclude-tracker=*")
    wait_until(lambda: ":6881" in link.receiver.run("ss", "-ltn").stdout, "the peer listens")

    def refusals():
        return int(link.receiver.run("nft", "list ruleset").stdout.split("packets")[1].split()[0])

    with tracker, weir.dumping(link) as dump:
        threading.Thread(target=tracker.handle_request, daemon=True).start()
        client = link.sender.start(*aria.split(), open_path / "client")
        wait_until(lambda: refusals() >= 70, "the client tries its peers", timeout=120)
        client.stop(status=None)
    assert named(dump.report) == (set() if reachable else {(link.sender_ip, "address-scan")})
