"""Floods, and the vectors of which they are made.

A vector takes a Random, and gives the names that weir should find and a `shot`: a function of
(time, src, dst) that gives the packets that a sender sends at once, and the target's answers.
"""

import ipaddress
from dataclasses import dataclass, field

from . import wire
from .wire import ACK, FIN, PSH, RST, SYN, URG

# A service's port, and the least and the most that its amplified answers hold.
REFLECTORS = {
    "dns": (53, 900, 1400),
    "ntp": (123, 440, 440),
    "snmp": (161, 600, 1400),
    "cldap": (389, 1200, 1400),
    "ssdp": (1900, 250, 380),
    "memcached": (11211, 1400, 1400),
}
# Only a list of sources tells these vectors from real connections, and a rule lists only so many.
LIKE_CLIENTS, MOST_LISTED = {"syn", "syn-ack", "ack"}, 64


@dataclass
class Flood:
    target: ipaddress.IPv4Network | ipaddress.IPv6Network
    vectors: set = field(default_factory=set)
    packets: list = field(default_factory=list)
    answers: list = field(default_factory=list)
    unfiltered: set = field(default_factory=set)  # The vectors that can have no harmless rule.

    def add(self, office, vector, start, seconds, rate, sources=None):
        """`rate` packets a second, from that many `sources`, or else each shot from a new one."""
        random, v6 = office.random, self.target.version == 6
        names, shot = vector(random)
        self.vectors |= names
        if not sources or sources > MOST_LISTED:
            self.unfiltered |= names & LIKE_CLIENTS
        senders = office.strangers(sources or 0, v6)
        first, spare_bits = int(self.target[0]), self.target.max_prefixlen - self.target.prefixlen
        sent = 0
        while sent < rate * seconds:
            src = random.choice(senders) if senders else office.stranger(v6)
            dst = first + random.getrandbits(spare_bits)
            packets, answers = shot(start + (sent + random.random()) / rate, src, dst)
            self.packets += packets
            self.answers += answers
            sent += len(packets)
        return self


def any_port(random):
    return 1024 + int(random.random() * 64512)


def segments(name, *flags, ports=(80, 443), sport=None, answer=None):
    """TCP with any of `flags`, to one of `ports`, or to random ones if there are none."""

    def vector(random):
        port = ports and random.choice(ports)

        def shot(time, src, dst):
            near, far = port or any_port(random), sport or any_port(random)
            answers = [wire.tcp(time + 0.0002, dst, near, src, far, answer)] if answer else []
            return [wire.tcp(time, src, far, dst, near, random.choice(flags))], answers

        return {name}, shot

    return vector


def _with_rare_bounce(random, packet):
    """Hosts limit the rate of their ICMP errors."""
    return [packet], [wire.bounce(packet)] if random.random() < 0.01 else []


def datagrams(one_port=True, ports=None, sizes=(600, 1200)):
    def vector(random):
        port = one_port and random.choice(ports or [80, 3074, 27015, any_port(random)])
        size = random.randint(*sizes)

        def shot(time, src, dst):
            packet = wire.udp(time, src, any_port(random), dst, port or any_port(random), size)
            return _with_rare_bounce(random, packet)

        return {"udp"}, shot

    return vector


def reflection(service, sizes=None):
    def vector(random):
        port, (least, most) = REFLECTORS[service][0], sizes or REFLECTORS[service][1:]

        def shot(time, src, dst):
            packet = wire.udp(time, src, port, dst, any_port(random), random.randint(least, most))
            return _with_rare_bounce(random, packet)

        return {f"{service}-reflection"}, shot

    return vector


def fragmented_dns(random):
    def shot(time, src, dst):
        return wire.fragments(time, src, 53, dst, any_port(random), random.randint(3100, 4096)), []

    return {"dns-reflection", "fragments"}, shot


def later_fragments(random):
    size = 8 * random.randint(2, 180)

    def shot(time, src, dst):
        place = random.getrandbits(16), 1480, False
        return [wire.ip(time, src, dst, wire.UDP, size=size, fragment=place)], []

    return {"fragments"}, shot


def pings(answered=False, sizes=(512, 1400)):
    """The office's own pings hold 56 bytes."""

    def vector(random):
        size = random.choice(sizes)

        def shot(time, src, dst):
            answers = [wire.echo(time + 0.0002, dst, src, size, reply=True)] if answered else []
            return [wire.echo(time, src, dst, size)], answers

        return {"icmp"}, shot

    return vector


def fragmented_pings(random):
    size = random.randint(3000, 4300)

    def shot(time, src, dst):
        answers = wire.echo_fragments(time + 0.0002, dst, src, size, reply=True)
        return wire.echo_fragments(time, src, dst, size), answers

    return {"icmp", "fragments"}, shot


def protocol(number):
    def vector(random):
        size = random.randint(100, 1400)
        return {"other-ip"}, lambda *shot: ([wire.ip(*shot, number, size=size)], [])

    return vector


syn = segments("syn", SYN)
answered_syn = segments("syn", SYN, answer=SYN | ACK)
scattered_syn = segments("syn", SYN, ports=(), answer=RST | ACK)
syn_ack = segments("syn-ack", SYN | ACK, ports=(), sport=443, answer=RST)
ack = segments("ack", ACK)
scattered_ack = segments("ack", ACK, ports=(), answer=RST)
rst = segments("rst", RST, RST | ACK)
fin = segments("fin-null-xmas", FIN)
null_and_xmas = segments("fin-null-xmas", 0, FIN | PSH | URG)
