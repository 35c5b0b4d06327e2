"""Capture files."""

import struct
from pathlib import Path
from typing import NamedTuple

START = 1_800_000_000  # A whole hour, so that periods begin with the first packet.
_MICROSECONDS, _NANOSECONDS = 0xA1B2C3D4, 0xA1B23C4D


class Record(NamedTuple):
    time: float
    frame: bytes
    length: int


class Dropped(NamedTuple):
    time: float
    packets: int  # Since the capture began.


def write_pcap(path, frames, linktype=1, snaplen=262144, nanoseconds=False, order="<", gap=0.001):
    """Each of `frames` is bytes (`gap` seconds apart), (seconds, bytes) or (seconds, bytes, length
    on the wire). Seconds count from START. Returns `path`."""
    magic, ticks = (_NANOSECONDS, 10**9) if nanoseconds else (_MICROSECONDS, 10**6)
    with open(path, "wb") as file:
        file.write(struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snaplen, linktype))
        for index, item in enumerate(frames):
            seconds, frame, *length = (index * gap, item) if isinstance(item, bytes) else item
            whole, part = divmod(round(seconds * ticks), ticks)
            kept = frame[:snaplen]
            sizes = len(kept), length[0] if length else len(frame)
            file.write(struct.pack(order + "IIII", START + whole, part, *sizes) + kept)
    return path


def write_pcapng(path, items):
    """Each of `items` is (seconds, bytes, length on the wire), or Dropped. Returns `path`."""

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    with open(path, "wb") as file:
        file.write(block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)))
        file.write(block(1, struct.pack("<HHI", 1, 0, 0)))
        for item in items:
            when = struct.pack("<III", 0, *divmod(START * 10**6 + round(item[0] * 10**6), 1 << 32))
            if isinstance(item, Dropped):
                file.write(block(5, when + struct.pack("<HHQI", 5, 8, item.packets, 0)))
            else:
                _, frame, length = item
                file.write(block(6, when + struct.pack("<II", len(frame), length) + frame))
    return path


def read_pcap(path):
    """The records of a little-endian file, with Unix times."""
    data = Path(path).read_bytes()
    ticks = {_MICROSECONDS: 10**6, _NANOSECONDS: 10**9}[struct.unpack_from("<I", data)[0]]
    records, at = [], 24
    while at < len(data):
        whole, part, kept, length = struct.unpack_from("<IIII", data, at)
        at += 16 + kept
        assert at <= len(data), f"{path} ends inside a packet"
        records.append(Record(whole + part / ticks, data[at - kept : at], length))
    return records
