"""What switches, mirrors and capturing programs put around a packet.

Each entry of a table takes an IP packet (TAGS, LINK_TYPES) or an Ethernet frame (TUNNELS).
"""

import struct

from .packets import ethernet, ip, udp_frame

ENDS, ENDS6 = ("198.18.9.1", "198.19.9.2"), ("2001:db8:9::1", "2001:db8:9::2")
SNAP = b"\xaa\xaa\x03\0\0\0"


def typed(packet):
    """The packet after its EtherType."""
    return ethernet(packet)[12:]


def mpls(payload, labels):
    return (
        b"".join(struct.pack("!I", 16 << 12 | (n == 1) << 8) for n in range(labels, 0, -1))
        + payload
    )


def pppoe(payload, protocol):
    return struct.pack("!BBHHH", 0x11, 0, 1, len(payload) + 2, protocol) + payload


def _tag(ethertype, header, trailer=b"", **link):
    return lambda packet: ethernet(header + typed(packet) + trailer, ethertype, **link)


def _pseudowire(mac, control_word=b""):
    return lambda packet: ethernet(mpls(control_word + ethernet(packet, dst=mac), 2), 0x8847)


_MACS = ethernet(b"", 0)[:12]
TAGS = {
    "vntag": _tag(0x8926, b"\x80\1\0\2"),
    "802.1br": _tag(0x893F, bytes(6)),
    "sgt": _tag(0x8909, b"\1\1\0\1\0\7"),
    "ttag": _tag(0x8988, bytes(6)),
    "arista 64": _tag(0xD28B, b"\0\1\0\x10" + bytes(8)),
    "arista 48": _tag(0xD28B, b"\0\1\0\x20" + bytes(6)),
    "arista 64 of an R3": _tag(0xD28B, b"\0\1\1\x11" + bytes(8)),
    "arista 48 of an R3": _tag(0xD28B, b"\0\1\0\x21" + bytes(6)),
    "fabricpath": _tag(0x8903, b"\0\x60" + _MACS),
    "pbb": _tag(0x88E7, b"\0\0\0\7" + _MACS, tags=[(0x88A8, 5)]),
    "macsec": _tag(0x88E5, b"\0\0\0\0\0\1", bytes(16)),
    "macsec with a channel": _tag(0x88E5, b"\x20\0\0\0\0\1" + bytes(8), bytes(16)),
    "snap": lambda packet: ethernet(SNAP + typed(packet), 8 + len(packet)),
    "pseudowire": _pseudowire("0a:00:00:00:00:02"),
    "pseudowire with a control word": _pseudowire("02:00:00:00:00:02", bytes(4)),
    "pseudowire to 00": _pseudowire("00:00:0c:00:00:02"),
    "pseudowire to 46": _pseudowire("46:00:00:28:00:02"),
    "pseudowire to 62": _pseudowire("62:00:00:00:00:02"),
    "vntag, vlan and sgt": _tag(0x8926, bytes(4) + b"\x81\0\0\5\x89\x09\1\1\0\1\0\7"),
    "pbb in pbb": _tag(0x88E7, (bytes(4) + _MACS + b"\x88\xe7") * 5 + bytes(4) + _MACS),
}


def gre(flags, ethertype, payload):
    options = bytes(4 * bin(flags).count("1"))
    return ethernet(ip(*ENDS6, struct.pack("!HH", flags, ethertype) + options + payload, proto=47))


def over_udp(port, payload):
    return udp_frame(ENDS6[0], 50000, ENDS6[1], port, payload)


def geneve(ethertype, payload, words=63):
    return over_udp(6081, struct.pack("!BBH", words, 0, ethertype) + bytes(4 + 4 * words) + payload)


def vxlan(frame, port=4789):
    return over_udp(port, b"\x08" + bytes(7) + frame)


def gtp(flags, options, packet):
    header = struct.pack("!BBHI", flags, 255, len(options + packet), 7)
    return over_udp(2152, header + options + packet)


def in_ip(ends, packet):
    return ethernet(ip(*ends, packet, proto={4: 4, 6: 41}[packet[0] >> 4]))


TUNNELS = {
    "vxlan": [vxlan],
    "geneve": [lambda frame: geneve(0x6558, frame)],
    "gre": [lambda frame: gre(0xB000, 0x6558, frame)],
    "erspan": [
        lambda frame: gre(0, 0x88BE, frame),
        lambda frame: gre(0x1000, 0x88BE, b"\x10" + bytes(7) + frame),
        lambda frame: gre(0x1000, 0x22EB, b"\x20" + bytes(11) + frame),
        lambda frame: gre(0x1000, 0x22EB, b"\x20" + bytes(10) + b"\1" + bytes(8) + frame),
    ],
    "tzsp": [
        lambda frame: over_udp(37008, b"\1\0\0\1\1" + frame),
        lambda frame: over_udp(37008, b"\1\0\0\1\0\x0a\1\1\x29\2\0\x36\1" + frame),
    ],
}

IP_TUNNELS = {
    "gre": [lambda packet: gre(0x2000, int.from_bytes(typed(packet)[:2], "big"), packet)],
    "geneve": [lambda packet: geneve(int.from_bytes(typed(packet)[:2], "big"), packet, 0)],
    "gtp": [
        lambda packet: gtp(0x30, b"", packet),
        lambda packet: gtp(0x32, b"\0\1\0\0", packet),
        lambda packet: gtp(0x34, b"\0\0\0\x85\1\x10\x09\0", packet),
    ],
    "ipip": [lambda packet: in_ip(ENDS, packet), lambda packet: in_ip(ENDS6, packet)],
}


def wifi(packet, control=0x0108, rest=b""):
    return (
        struct.pack("<HH", control, 0) + (_MACS * 2)[:18] + bytes(2) + rest + SNAP + typed(packet)
    )


def _nflog(packet, order="<"):
    def attribute(kind, value):
        return struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)

    family = b"\2" if packet[0] >> 4 == 4 else b"\x0a"
    attributes = attribute(1, typed(packet)[:2] + b"\1\0") + attribute(10, b"drop\0")
    return family + bytes(3) + attributes + attribute(9, packet)


def _pflog(packet):
    family = 2 if packet[0] >> 4 == 4 else 24
    return bytes([61, family, 0, 0]) + b"em0".ljust(56, b"\0") + b"\1\0\0\0" + packet


def _pktap(linktype, frame):
    return struct.pack("<III", 108, 1, linktype) + b"en0".ljust(96, b"\0") + frame


_TIMER_AND_PADDING = struct.pack("<HHIIIQB", 0, 25, 0x80000003, 0, 0, 0, 0x20)
LINK_TYPES = {
    "nflog": (239, _nflog),
    "pflog": (117, _pflog),
    "pktap": (258, lambda packet: _pktap(1, ethernet(packet))),
    "pktap of a tunnel device": (258, lambda packet: _pktap(12, packet)),
    "pktap as macOS numbers it": (149, lambda packet: _pktap(1, ethernet(packet))),
    "ppi": (192, lambda packet: struct.pack("<HHI", 0, 8, 105) + wifi(packet)),
    "ppi of ethernet": (192, lambda packet: struct.pack("<HHI", 0, 8, 1) + ethernet(packet)),
    "radiotap": (127, lambda packet: struct.pack("<HHI", 0, 8, 0) + wifi(packet)),
    "radiotap with padding": (127, lambda p: _TIMER_AND_PADDING + wifi(p, 0x0188, bytes(4))),
    "wifi": (105, wifi),
    "wifi with priorities": (105, lambda packet: wifi(packet, 0x0288, bytes(2))),
    "wifi between bridges": (105, lambda packet: wifi(packet, 0x0388, bytes(8))),
}
