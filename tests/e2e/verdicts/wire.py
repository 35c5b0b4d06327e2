"""Packets for write_pcap(): (seconds, the start of the frame, its length on the wire).

Made for speed, unlike harness.packets: addresses are numbers, `size` counts the bytes after the
last header, and there are no checksums. These packets go only into files.
"""

import struct

FIN, SYN, RST, ACK = 1, 2, 4, 16
TCP, UDP, GRE = 6, 17, 47
SNAP_LENGTH = 96

_MACS = bytes.fromhex("020000000002 020000000001")
_IPV4 = struct.Struct("!12sHHHHxxBBxxII").pack
_IPV6 = struct.Struct("!12sHIHBB16s16s").pack
_TCP = struct.Struct("!HHIIBBH4x").pack
_UDP = struct.Struct("!HHH2x").pack


def ip(time, src, dst, proto, header=b"", size=0):
    payload, ident, ttl = len(header) + size, int(time * 1e6) & 0xFFFF, 40 + src % 23
    if src >> 32:
        ends = src.to_bytes(16), dst.to_bytes(16)
        frame = _IPV6(_MACS, 0x86DD, 6 << 28, payload, proto, ttl, *ends) + header
    else:
        frame = _IPV4(_MACS, 0x0800, 0x4500, 20 + payload, ident, ttl, proto, src, dst) + header
    length = max(60, len(frame) + size)
    return time, frame.ljust(min(length, SNAP_LENGTH), b"\0"), length


def tcp(time, src, sport, dst, dport, flags, size=0):
    sequence = int(time * 1e9) & 0xFFFFFFFF
    header = _TCP(sport, dport, sequence, 1 if flags & ACK else 0, 0x50, flags, 65535)
    return ip(time, src, dst, TCP, header, size)


def udp(time, src, sport, dst, dport, size):
    return ip(time, src, dst, UDP, _UDP(sport, dport, 8 + size), size)
