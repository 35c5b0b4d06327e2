"""Builds the payloads that name sites."""

import ipaddress
import struct

A, CNAME, TXT, AAAA = 1, 5, 16, 28
QUIC_INITIAL = b"\xc3\0\0\0\1" + bytes(1195)


def _encoded(name):
    labels = (name if isinstance(name, bytes) else name.encode()).split(b".")
    return b"".join(bytes([len(label)]) + label for label in labels) + b"\0"


def dns_answer(question, *targets, flags=0x8180, kind=None):
    """Each target is an address, or an alias that the later ones belong to."""
    records, owner, asked = b"", b"\xc0\x0c", A
    for target in targets:
        try:
            data = ipaddress.ip_address(target).packed
            own = asked = A if len(data) == 4 else AAAA
        except ValueError:
            data, own = _encoded(target), CNAME
        records += owner + struct.pack("!HHIH", own, 1, 60, len(data)) + data
        owner = data if own == CNAME else owner
    header = struct.pack("!6H", 7, flags, 1, len(targets), 0, 0)
    return header + _encoded(question) + struct.pack("!HH", kind or asked, 1) + records


def _vector(size, data):
    return len(data).to_bytes(size, "big") + data


def in_records(hello, *cuts):
    """The same ClientHello in several TLS records, cut at those places in its message."""
    parts = (hello[5:][a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    return b"".join(hello[:3] + _vector(2, part) for part in parts)


def client_hello(name, before=0):
    """With a padding extension of `before` bytes ahead of the name, as a large key share is."""
    name = name if isinstance(name, bytes) else name.encode()
    extensions = b"\0\x15" + _vector(2, bytes(before))
    extensions += b"\0\0" + _vector(2, _vector(2, b"\0" + _vector(2, name)))
    body = b"\3\3" + bytes(32) + _vector(1, bytes(32)) + _vector(2, b"\x13\1") + b"\1\0"
    return b"\x16\3\1" + _vector(2, b"\1" + _vector(3, body + _vector(2, extensions)))
