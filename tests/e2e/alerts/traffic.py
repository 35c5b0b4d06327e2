"""Timed frames for files."""

from datetime import datetime
from ipaddress import ip_address

from harness.pcap import START
from verdicts import wire

HOME = "home 192.0.2.0/24\nsuspects on\n"
TARGET = "192.0.2.10"
FLOOD_RATE, FLOOD_SIZE = 6000, 482


def number(address):
    return int(ip_address(address))


def second_of(iso_time):
    return datetime.fromisoformat(iso_time).timestamp() - START


def flood(start, seconds, target=TARGET, rate=FLOOD_RATE, port=123, hosts=1):
    """A reflection, by default NTP's, at as many hosts from `target` on."""
    first, victim = number("198.18.0.1"), number(target)
    return [
        wire.udp(
            start + i / rate, first + i % 2000, port, victim + i % hosts, 1024 + i * 7 % 60000, 440
        )
        for i in range(round(seconds * rate))
    ]


def port_scan(start, source, ports=150):
    ends = number(source), 40000, number("192.0.2.80")
    return [wire.tcp(start + port / 100, *ends, port, wire.SYN) for port in range(1, ports + 1)]


def stream(start, seconds, rate, source="192.0.2.5", to="198.19.0.1", port=5000, size=100):
    """One UDP flow, of which each packet has `size` bytes."""
    ends = number(source), 4000, number(to), port
    return [wire.udp(start + i / rate, *ends, size - 42) for i in range(round(seconds * rate))]
