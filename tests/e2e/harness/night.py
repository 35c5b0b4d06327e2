"""A bad night, from noon on Thursday to eight on Friday. Times are seconds from pcap.START."""

from .packets import tcp_frame, udp_frame
from .pcap import Dropped

HOUR = 3600
BEGIN, END = -20 * HOUR, 0
OUTBREAK = -9 * HOUR - 50 * 60  # 22:10
BURST = -7 * HOUR + 600  # 01:10
DROPS = -8 * HOUR + 1200  # 00:20
BACKUP = range(-6 * HOUR, -5 * HOUR)  # From two to three.
OUTAGE = range(-4 * HOUR + 300, -4 * HOUR + 3300)  # 04:05 to 04:55

SCANNERS = [f"198.18.{number // 2 + 50}.{number % 250 + 1}" for number in range(300)]
SERVER, STORE, CHATTY, QUIET = "198.18.0.40", "198.19.22.9", "198.18.0.53", "2001:db8::a07"

CONFIG = (
    'bpf "ports" "p0" "port 8000"\n'
    + "".join(f'bpf-next "p{line}" "port {8000 + line}"\n' for line in range(1, 12))
    + """
sysname edge1
home 198.18.0.0/16
topn_conversations 20
topn_ip 20
topn_port 20
topn_syn 20
topn_syn_wormdiff 20
topn_icmperror 20
trigger "burst" "ports.p11 > 100 kbit/s" after=1s
trigger "backup" "ports.p0 > 3 Mbit/s" after=1s
"""
)


def _period(time):
    for line in range(11):
        frame = tcp_frame(f"198.19.0.{line + 1}", 8000 + line, f"198.18.1.{line + 1}", 50000)
        yield time + line, frame, 30_000 - 1000 * line
    for number in range(20):
        yield time + 12 + number / 2, udp_frame(CHATTY, 5300, "198.19.0.53", 53), 70
    if time in BACKUP:
        yield from ((time + 23, tcp_frame(SERVER, 41000, STORE, 8000), 60_000) for _ in range(8))
    if time == BURST:
        yield from ((time + 24, udp_frame(QUIET, 8011, "2001:db8::1", 9), 9000) for _ in range(6))
    if time == OUTBREAK:
        for number in range(60 * len(SCANNERS)):
            target = f"198.19.{number % 199 + 50}.{number % 251 + 1}"
            yield time + number / 750, tcp_frame(SCANNERS[number % 300], 4000, target, 445, "S"), 60
    if time == DROPS:
        yield Dropped(time + 26, 1234)
    yield time + 29.999, udp_frame("198.19.0.53", 53, CHATTY, 5300), 70


def frames(begin=BEGIN, end=END):
    """For write_pcapng."""
    for time in range(begin, end, 30):
        if time not in OUTAGE:
            yield from sorted(_period(time), key=lambda item: item[0])
