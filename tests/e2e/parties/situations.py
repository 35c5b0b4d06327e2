"""usage: situations.py host|far FOLDER CGROUP CONTAINER SECONDS

The ways in which a process comes to use a socket. Each has a port of its own, a part to play on the
watched host, and a peer on the far side. Both sides prepare, print "ready", and play once
FOLDER/go exists. The process that moves a situation's data says so in FOLDER/PORT.
"""

import array
import contextlib
import ctypes
import json
import os
import socket
import struct
import sys
import threading
import time
import traceback
from pathlib import Path

HOST, FAR, FAR6 = "192.0.2.2", "192.0.2.1", "fd00::1"
CONTAINER, HIDDEN = "10.9.0.2", "10.9.0.3"  # The second is behind the host's NAT.
CONTAINER_ID = "0123456789ab" + "c" * 52
DATA = bytes(500)
TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
CLONE_NEWPID = 0x20000000
libc = ctypes.CDLL(None, use_errno=True)

SITUATIONS = {}


def situation(title, peer):
    def register(play):
        SITUATIONS[7000 + len(SITUATIONS)] = title, play, peer
        return play

    return register


def port_of(play):
    return next(port for port, (_, own, _) in SITUATIONS.items() if own is play)


def go():
    """What comes before this is older than weir."""
    (folder / f"ready-{role}-{port}").write_text(str(os.getpid()))
    while not (folder / "go").exists():
        time.sleep(seconds / 30)


def ticks():
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
        time.sleep(seconds / 30)


def rename(name):
    libc.prctl(15, name.encode())


def be_owner(name=None, unit=None):
    rename(f"owner{port}")
    pid = int(os.readlink("/proc/self"))  # Also from a namespace of pids.
    owner = {"pid": pid, "name": name or f"owner{port}"} | ({"unit": unit} if unit else {})
    (folder / str(port)).write_text(json.dumps(owner))


def fork(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def in_child(work, *arguments):
    def as_owner():
        be_owner()
        work(*arguments)

    assert os.waitpid(fork(as_owner), 0)[1] == 0


def enter_cgroup(name):
    (cgroup / name).mkdir(parents=True, exist_ok=True)
    (cgroup / name / "cgroup.procs").write_text("0")


def enter_container():
    enter_cgroup(f"system.slice/docker-{CONTAINER_ID}.scope")
    assert libc.setns(os.open(container, os.O_RDONLY), 0) == 0
    be_owner(unit=f"docker-{CONTAINER_ID[:12]}")


def connect(address=FAR, kind=TCP, source=None):
    own = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    if source:
        own.bind((source, 0))
    own.connect((address, port))
    return own


def bind(kind=TCP, family=socket.AF_INET):
    own = socket.socket(family, kind)
    own.bind(("", port))
    if kind == TCP:
        own.listen()
    return own


def exchange(own):
    own.send(DATA)
    own.recv(len(DATA))


def chat(own):
    for _ in ticks():
        exchange(own)


def echo(own):
    with contextlib.suppress(ConnectionError):
        while data := own.recv(4096):
            own.send(data)


def drain(own):
    while own.recv(4096):
        pass


# The peers


def echoing():
    def echo_datagrams(own):
        while True:
            own.sendto(*own.recvfrom(4096))

    listener, datagrams = bind(TCP, socket.AF_INET6), bind(UDP, socket.AF_INET6)
    threading.Thread(target=echo_datagrams, args=[datagrams], daemon=True).start()
    threading.Thread(target=lambda: echo(listener.accept()[0]), daemon=True).start()
    go()
    time.sleep(3600)


def feeding():
    listener = bind()
    go()
    with listener.accept()[0] as own:
        for _ in ticks():
            own.send(DATA)


def call():
    go()
    while True:
        with contextlib.suppress(ConnectionRefusedError):
            return connect(HOST)
        time.sleep(0.2)


def calling():
    chat(call())


def calling_once():
    exchange(call())


def knocking():
    go()
    with contextlib.suppress(ConnectionRefusedError):
        connect(HOST)


def dripping():
    go()
    own = socket.socket(type=UDP)
    for _ in ticks():
        own.sendto(DATA, (HOST, port))


# The situations


@situation("A TCP client", echoing)
def client():
    go()
    in_child(lambda: chat(connect()))


@situation("A TCP client that lives for milliseconds", echoing)
def brief_client():
    go()
    in_child(lambda: exchange(connect()))


@situation("A TCP client that only reads", feeding)
def reader():
    go()
    in_child(lambda: drain(connect()))


@situation("A connected UDP socket", echoing)
def udp_client():
    go()
    in_child(lambda: chat(connect(kind=UDP)))


@situation("One datagram, and then exit", echoing)
def one_datagram():
    go()
    in_child(lambda: socket.socket(type=UDP).sendto(DATA, (FAR, port)))


def receive(own, call):
    own.setblocking(False)
    for _ in ticks():
        with contextlib.suppress(BlockingIOError):
            call(own, 4096)


@situation("A UDP socket that only receives", dripping)
def udp_receiver():
    go()
    in_child(lambda: receive(bind(UDP), socket.socket.recvfrom))


@situation("One datagram received, and then exit", dripping)
def brief_receiver():
    go()
    in_child(lambda: bind(UDP).recv(4096))


@situation("A UDP socket that a supervisor opened and keeps", dripping)
def activated():
    go()
    in_child(receive, bind(UDP), socket.socket.recvfrom)


@situation("An accepted connection", calling)
def server():
    go()
    in_child(lambda: echo(bind().accept()[0]))


@situation("An accepted connection of milliseconds", calling_once)
def brief_server():
    go()
    in_child(lambda: echo(bind().accept()[0]))


@situation("Accepted by a worker, from its parent's listener", calling)
def preforked():
    go()
    listener = bind()
    in_child(lambda: echo(listener.accept()[0]))


@situation("Accepted, and left to a forked child", calling)
def forked_server():
    go()
    in_child(echo, bind().accept()[0])


@situation("Connected, and left to a forked child", echoing)
def forked_client():
    go()
    in_child(chat, connect())


@situation("Passed to another process over a Unix socket", echoing)
def passed():
    def take(line):
        own = socket.socket(fileno=socket.recv_fds(line, 1, 1)[1][0])
        be_owner()
        chat(own)

    go()
    ours, theirs = socket.socketpair()
    child = fork(take, theirs)
    with connect() as own:
        socket.send_fds(ours, [b"."], array.array("i", [own.fileno()]))
    assert os.waitpid(child, 0)[1] == 0


@situation("Connected, and then exec of another program", echoing)
def executed():
    go()
    be_owner("echo")
    os.dup2(connect().detach(), 1)
    os.execvp("echo", ["echo", "x" * len(DATA)])


HANDED_OVER = forked_server, forked_client, passed, executed


@situation("A thread with a name of its own", echoing)
def threaded():
    def work():
        rename("network thread")
        chat(connect())

    go()
    be_owner()
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@situation("A raw socket, as scanners use", echoing)
def raw():
    go()
    be_owner()
    own = socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_UDP)
    for _ in ticks():
        own.sendto(struct.pack("!4H", 50000, port, 8 + len(DATA), 0) + DATA, (FAR, 0))


def once_the_peer_is_ready():
    while not (folder / f"ready-far-{port}").exists():
        time.sleep(0.05)


@situation("Older than weir: a TCP client", echoing)
def old_client():
    be_owner()
    once_the_peer_is_ready()
    own = connect()
    go()
    chat(own)


@situation("Older than weir: one that only reads", feeding)
def old_reader():
    be_owner()
    once_the_peer_is_ready()
    own = connect()
    go()
    drain(own)


@situation("Older than weir: a UDP socket that only receives", dripping)
def old_receiver():
    be_owner()
    own = bind(UDP)
    go()
    receive(own, socket.socket.recv)


@situation("Older than weir: a listener", calling_once)
def old_listener():
    listener = bind()
    go()
    in_child(lambda: echo(listener.accept()[0]))


@situation("IPv6: a TCP client", echoing)
def client6():
    go()
    in_child(lambda: chat(connect(FAR6)))


@situation("IPv6: one UDP exchange", echoing)
def brief6():
    go()
    in_child(lambda: exchange(connect(FAR6, UDP)))


@situation("IPv4, accepted on an IPv6 socket", calling)
def dual_stack():
    go()
    in_child(lambda: echo(bind(TCP, socket.AF_INET6).accept()[0]))


@situation("Accepted on an MPTCP listener, as Go's are", calling_once)
def multipath():
    def serve():
        listener = socket.socket(proto=socket.IPPROTO_MPTCP)
        listener.bind(("", port))
        listener.listen()
        echo(listener.accept()[0])

    go()
    in_child(serve)


@situation("A systemd unit that is gone in milliseconds", echoing)
def oneshot():
    def work():
        enter_cgroup("system.slice/backup.service")
        be_owner(unit="backup.service")
        exchange(connect())

    go()
    in_child(work)
    (cgroup / "system.slice/backup.service").rmdir()


@situation("In a namespace of pids", echoing)
def own_pids():
    go()
    assert libc.unshare(CLONE_NEWPID) == 0
    in_child(lambda: chat(connect()))


@situation("In a container, routed", echoing)
def routed():
    go()
    enter_container()
    chat(connect(source=CONTAINER))


@situation("In a container, behind NAT, for milliseconds", echoing)
def masqueraded():
    go()
    enter_container()
    exchange(connect(source=HIDDEN))


@situation("In a container, on a published port", calling)
def published():
    go()
    enter_container()
    echo(bind().accept()[0])


# These have no owner.


def forward(source):
    """From a packet socket, as if from another machine."""
    from harness.packets import udp_frame

    assert libc.setns(os.open(container, os.O_RDONLY), 0) == 0
    own = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    for _ in ticks():
        own.sendto(udp_frame(source, port, FAR, port, DATA), ("tx1", 0))


@situation("Nobody: only forwarded", echoing)
def forwarded():
    go()
    forward(CONTAINER)


@situation("Nobody: forwarded by NAT from a port that a process holds", echoing)
def forwarded_from_held_port():
    go()
    with bind(UDP):
        forward(HIDDEN)


@situation("Nobody: refused by the kernel", knocking)
def refused():
    go()


def play(number, part):
    global port
    port = number
    rename(f"{role}{port}")
    part()


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    role, container, seconds = sys.argv[1], sys.argv[4], float(sys.argv[5])
    folder, cgroup = map(Path, sys.argv[2:4])
    parts = {n: peer if role == "far" else own for n, (_, own, peer) in SITUATIONS.items()}
    players = [fork(play, *part) for part in parts.items()]
    for number in parts:
        while not (folder / f"ready-{role}-{number}").exists():
            time.sleep(0.05)
    print("ready", flush=True)
    sys.exit(any([os.waitpid(pid, 0)[1] for pid in players]))
