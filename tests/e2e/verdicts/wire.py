"""Packets as write_pcap() takes them: (seconds, the start of the frame, its length on the wire).

Made for speed, unlike harness.packets: addresses are numbers, `size` counts the bytes after the
last header, and there are no checksums. These packets go only into files.
"""

import ipaddress
import struct

FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
ICMP, TCP, UDP, GRE, ESP, ICMP6 = 1, 6, 17, 47, 50, 58
SNAP_LENGTH = 96

_MACS = bytes.fromhex("020000000002 020000000001")
_IPV4 = struct.Struct("!12sHHHHHBBxxII").pack
_IPV6 = struct.Struct("!12sHIHBB16s16s").pack
_FRAGMENT6 = struct.Struct("!BxHI").pack
_TCP = struct.Struct("!HHIIBBH4x").pack
_UDP = struct.Struct("!HHH2x").pack
_ICMP = struct.Struct("!BB6x").pack


def is_v6(address):
    return address >> 32 != 0


def text(address):
    return str(ipaddress.ip_address(address))


def ip(time, src, dst, proto, header=b"", size=0, ttl=None, fragment=None):
    """`fragment` is (identifier, offset in bytes, whether more follow)."""
    ttl = ttl or 40 + src % 23
    ident, offset, more = fragment or (int(time * 1e6) & 0xFFFF, 0, False)
    if is_v6(src):
        if fragment:
            proto, header = 44, _FRAGMENT6(proto, offset | more, ident) + header
        ends = src.to_bytes(16), dst.to_bytes(16)
        frame = _IPV6(_MACS, 0x86DD, 6 << 28, len(header) + size, proto, ttl, *ends) + header
    else:
        total, place = 20 + len(header) + size, more << 13 | offset // 8
        frame = _IPV4(_MACS, 0x0800, 0x4500, total, ident, place, ttl, proto, src, dst) + header
    length = max(60, len(frame) + size)
    return time, frame.ljust(min(length, SNAP_LENGTH), b"\0"), length


def tcp(time, src, sport, dst, dport, flags, size=0):
    sequence = int(time * 1e9) & 0xFFFFFFFF
    header = _TCP(sport, dport, sequence, 1 if flags & ACK else 0, 0x50, flags, 65535)
    return ip(time, src, dst, TCP, header, size)


def udp(time, src, sport, dst, dport, size, ttl=None):
    return ip(time, src, dst, UDP, _UDP(sport, dport, 8 + size), size, ttl)


def fragments(time, src, sport, dst, dport, size):
    return _cut(time, src, dst, UDP, _UDP(sport, dport, 8 + size), size)


def echo_fragments(time, src, dst, size, reply=False):
    proto, kind = (ICMP6, 128 + reply) if is_v6(src) else (ICMP, 0 if reply else 8)
    return _cut(time, src, dst, proto, _ICMP(kind, 0), size)


def _cut(time, src, dst, proto, first_header, size):
    """To fit an MTU of 1500."""
    room, total, ident = 1448 if is_v6(src) else 1480, 8 + size, int(time * 1e6) & 0xFFFF
    packets = []
    for offset in range(0, total, room):
        header = b"" if offset else first_header
        part, place = min(room, total - offset), (ident, offset, offset + room < total)
        packets.append(ip(time, src, dst, proto, header, part - len(header), fragment=place))
    return packets


def echo(time, src, dst, size=56, reply=False):
    proto, kinds = (ICMP6, (128, 129)) if is_v6(src) else (ICMP, (8, 0))
    return ip(time, src, dst, proto, _ICMP(kinds[reply], 0), size)


_ERRORS = {"port": ((3, 3), (1, 4)), "protocol": ((3, 2), (4, 1)), "ttl": ((11, 0), (3, 0))}


def bounce(packet, reason="port", sender=None, delay=0.0002):
    """The ICMP error that quotes `packet`, by default from its destination."""
    time, frame, _ = packet
    src, dst = ends_of(packet)
    proto, quoted = (ICMP6, frame[14:62]) if is_v6(src) else (ICMP, frame[14:42])
    header = _ICMP(*_ERRORS[reason][is_v6(src)]) + quoted
    return ip(time + delay, sender or dst, src, proto, header)


def ends_of(packet):
    frame = packet[1]
    at, width = (22, 16) if frame[12] == 0x86 else (26, 4)
    return int.from_bytes(frame[at : at + width]), int.from_bytes(frame[at + width :][:width])


def flow_of(packet):
    """The addresses and the protocol, and the ports if it is TCP or UDP."""
    frame = packet[1]
    proto, at = (frame[20], 54) if frame[12] == 0x86 else (frame[23], 34)
    return *ends_of(packet), proto, frame[at : at + 4] if proto in (TCP, UDP) else None
