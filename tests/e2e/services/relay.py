"""A slow link, for kernels that have no netem."""

import collections
import contextlib
import fcntl
import os
import select
import struct
import threading
import time

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def _open_tun(namespace, name):
    with namespace.entered():
        tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return tun


@contextlib.contextmanager
def delayed_link(one, other, seconds):
    """Joins two new tun devices, each given as (namespace, name). Every packet takes `seconds`
    from one to the other, those of a handshake too."""
    a, b = _open_tun(*one), _open_tun(*other)
    opposite, done = {a: b, b: a}, threading.Event()

    def relay():
        on_the_way = collections.deque()
        while not done.is_set():
            wait = on_the_way[0][0] - time.monotonic() if on_the_way else 0.1
            for tun in select.select([a, b], [], [], max(0, wait))[0]:
                on_the_way.append((time.monotonic() + seconds, opposite[tun], os.read(tun, 65536)))
            while on_the_way and on_the_way[0][0] <= time.monotonic():
                with contextlib.suppress(OSError):  # The other end is not up yet.
                    os.write(*on_the_way.popleft()[1:])

    thread = threading.Thread(target=relay)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        os.close(a)
        os.close(b)
