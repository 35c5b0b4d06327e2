"""Probes. Each is a function of (time, src, dst, port) that gives the probe and what comes back."""

from . import wire
from .wire import ACK, FIN, RST, SYN


def _segment(flags, answer=None):
    def probe(time, src, dst, port):
        sport = 40000 + src % 20000
        answers = [wire.tcp(time + 0.0002, dst, port, src, sport, answer)] if answer else []
        return [wire.tcp(time, src, sport, dst, port, flags), *answers]

    return probe


def _datagram(sport):
    def probe(time, src, dst, port):
        return [packet := wire.udp(time, src, sport, dst, port, 4), wire.bounce(packet)]

    return probe


def ping(time, src, dst, _):
    return [wire.echo(time, src, dst)]


def protocol(time, src, dst, number):
    return [packet := wire.ip(time, src, dst, number), wire.bounce(packet, "protocol")]


syn, dropped_syn = _segment(SYN, RST | ACK), _segment(SYN)
fin, ack = _segment(FIN, RST | ACK), _segment(ACK, RST)
udp, udp_from_53 = _datagram(47001), _datagram(53)


def scan(probe, attempts, start, seconds):
    """Spreads `attempts`, each (src, dst, port), evenly."""
    gap = seconds / len(attempts)
    return [p for n, attempt in enumerate(attempts) for p in probe(start + n * gap, *attempt)]
