"""Builds frames, with right lengths and checksums, from the inside out:

    ethernet(ip("198.18.0.1", "198.19.0.1", tcp(40000, 80, "S")), tags=[100])
    tcp_frame("198.18.0.1", 40000, "198.19.0.1", 80, "S")

Every payload may also be plain bytes, with `proto` or `ethertype` given.
"""

import functools
import socket
import struct
from dataclasses import dataclass

SENDER_MAC = "02:00:00:00:00:01"
RECEIVER_MAC = "02:00:00:00:00:02"
BROADCAST_MAC = "ff:ff:ff:ff:ff:ff"
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58


@dataclass(frozen=True)
class Segment:
    """A transport header and its payload, whose checksum waits for the addresses."""

    proto: int
    data: bytes
    checksum_at: int

    def between(self, src, dst):
        pseudo = _packed(src) + _packed(dst) + struct.pack("!II", len(self.data), self.proto)
        value = checksum(self.data if self.proto == ICMP else pseudo + self.data)
        if self.proto == UDP and value == 0:
            value = 0xFFFF
        return _with_word(self.data, self.checksum_at, value)


def checksum(data):
    """The one's complement sum of 16-bit words is the remainder of their number by 0xFFFF."""
    number = int.from_bytes(data + bytes(len(data) % 2))
    return -number % 0xFFFF if number else 0xFFFF


def tcp(sport, dport, flags="A", payload=b"", seq=0, ack=0, options=b""):
    """`flags` holds letters of FSRPAUEC."""
    bits = sum(1 << "FSRPAUEC".index(letter) for letter in flags)
    offset = (5 + len(options) // 4) << 4
    header = struct.pack("!HHIIBBHHH", sport, dport, seq, ack, offset, bits, 65535, 0, 0)
    return Segment(TCP, header + options + payload, 16)


def udp(sport, dport, payload=b""):
    return Segment(UDP, struct.pack("!HHHH", sport, dport, 8 + len(payload), 0) + payload, 6)


def icmp(kind, code=0, payload=b"", rest=0):
    return Segment(ICMP, struct.pack("!BBHI", kind, code, 0, rest) + payload, 2)


def icmp6(kind, code=0, payload=b"", rest=0):
    return Segment(ICMP6, icmp(kind, code, payload, rest).data, 2)


def ipv4(src, dst, payload, proto=None, ttl=64, ident=0, offset=0, more=False, options=b""):
    """`offset` is a fragment's, in bytes."""
    proto, data = _transport(src, dst, payload, proto)
    size = 20 + len(options)
    fragment = more << 13 | offset // 8
    fields = 0x40 | size // 4, 0, size + len(data), ident, fragment, ttl, proto, 0
    header = struct.pack("!BBHHHBBH", *fields) + _packed(src) + _packed(dst) + options
    return _with_word(header, 10, checksum(header)) + data


def ipv6(src, dst, payload, proto=None, ttl=64, extensions=()):
    """`extensions` are pairs of a header's type and what follows its first two bytes."""
    proto, data = _transport(src, dst, payload, proto)
    for kind, body in reversed(extensions):
        data = bytes([proto, (len(body) + 2) // 8 - 1]) + body + data
        proto = kind
    return struct.pack("!IHBB", 6 << 28, len(data), proto, ttl) + _packed(src) + _packed(dst) + data


def ip(src, dst, payload, **fields):
    return (ipv6 if ":" in str(src) else ipv4)(src, dst, payload, **fields)


def ethernet(payload, ethertype=None, tags=(), src=SENDER_MAC, dst=RECEIVER_MAC, size=0):
    """A tag is a TCI, or a pair of TPID and TCI. The frame is padded to `size`."""
    if ethertype is None:
        ethertype = {4: 0x0800, 6: 0x86DD}[payload[0] >> 4]
    pairs = [(0x8100, tag) if isinstance(tag, int) else tag for tag in tags]
    header = _mac(dst) + _mac(src) + b"".join(struct.pack("!HH", *pair) for pair in pairs)
    return (header + struct.pack("!H", ethertype) + payload).ljust(size, b"\0")


def arp_frame(src, dst, reply=False, mac=SENDER_MAC, **link):
    """Who has `dst`, tell `src`; or, as a reply, `src` is at `mac`."""
    body = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 2 if reply else 1) + _mac(mac) + _packed(src)
    body += (_mac(RECEIVER_MAC) if reply else bytes(6)) + _packed(dst)
    link.setdefault("dst", RECEIVER_MAC if reply else BROADCAST_MAC)
    return ethernet(body, 0x0806, src=mac, **link)


def tcp_frame(src, sport, dst, dport, flags="A", payload=b"", **link):
    return ethernet(ip(src, dst, tcp(sport, dport, flags, payload)), **link)


def udp_frame(src, sport, dst, dport, payload=b"", **link):
    return ethernet(ip(src, dst, udp(sport, dport, payload)), **link)


def icmp_frame(src, dst, kind, code=0, payload=b"", **link):
    """ICMP or ICMPv6, as the addresses are."""
    message = (icmp6 if ":" in str(src) else icmp)(kind, code, payload)
    return ethernet(ip(src, dst, message), **link)


def _transport(src, dst, payload, proto):
    if isinstance(payload, Segment):
        return payload.proto, payload.between(src, dst)
    return proto, payload


def _with_word(data, at, value):
    return data[:at] + struct.pack("!H", value) + data[at + 2 :]


@functools.lru_cache(maxsize=65536)
def _packed(address):
    text = str(address)
    return socket.inet_pton(socket.AF_INET6 if ":" in text else socket.AF_INET, text)


@functools.cache
def _mac(text):
    return bytes.fromhex(text.replace(":", ""))
