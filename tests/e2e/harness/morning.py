"""Half a minute of a small site, with something for every list."""

from .naming import dns_answer
from .packets import arp_frame, ethernet, icmp_frame, ip, tcp_frame, udp_frame

WEB, WEB6, RESOLVER = "198.19.0.80", "2001:db8:1::80", "198.19.0.53"
SWEEPER, PROBER, VICTIM = "198.18.0.66", "198.19.6.6", "198.18.0.9"


def _download(client, server, port, segments):
    yield tcp_frame(client, 40000 + segments, server, port, "S")
    yield tcp_frame(server, port, client, 40000 + segments, "SA")
    for number in range(segments):
        yield tcp_frame(server, port, client, 40000 + segments, "A", bytes(1200))
        if number % 2 == 0:
            yield tcp_frame(client, 40000 + segments, server, port)
    yield tcp_frame(server, port, client, 40000 + segments, "FA")


def _everyday():
    for number in range(1, 6):
        client = f"198.18.0.{number}"
        yield udp_frame(client, 41000 + number, RESOLVER, 53, bytes(30))
        answer = dns_answer("video.example" if number > 3 else "news.example", WEB)
        yield udp_frame(RESOLVER, 53, client, 41000 + number, answer.ljust(90 + number, b"\0"))
        yield from _download(client, WEB, 443, 25 * number)
    yield from _download("2001:db8::5", WEB6, 443, 90)
    yield from _download("198.18.0.2", "198.19.0.22", 22, 8)
    for _ in range(3):
        yield icmp_frame("198.18.0.1", WEB, 8, 0, bytes(56))
        yield icmp_frame(WEB, "198.18.0.1", 0, 0, bytes(56))
    yield ethernet(ip("198.18.0.3", "198.19.0.47", bytes(900), proto=47))
    yield tcp_frame("198.18.0.4", 42000, "198.19.0.67", 6667, "PA", b"JOIN #weir\r\n")
    yield arp_frame("198.18.0.1", "198.18.0.254")


def _trouble():
    for number in range(1, 81):
        yield tcp_frame(SWEEPER, 43000, f"198.19.1.{number}", 139 if number % 4 == 0 else 445, "S")
    for port in range(21001, 21121):
        yield tcp_frame(PROBER, 44000, VICTIM, port, "S")
        yield tcp_frame(VICTIM, port, PROBER, 44000, "RA")
    for port in range(21001, 21013):
        yield udp_frame(PROBER, 44000, VICTIM, port)
        yield icmp_frame(VICTIM, PROBER, 3, 3, bytes(28))


def frames(start=0):
    """For write_pcap: 29 s from `start`."""
    timed = []
    for begin, length, part in (0, 29, _everyday), (12, 6, _trouble):
        made = list(part())
        timed += [(start + begin + length * i / len(made), frame) for i, frame in enumerate(made)]
    return sorted(timed, key=lambda pair: pair[0])
