"""Notices as each chat service takes and shows them."""

import contextlib
import sys

import pytest

from harness import wait_until
from harness.sensor import Sensor, tcpdump_count
from verdicts import wire

from .receiver import ChatServices
from .services import SERVICES, google_chat, teams
from .traffic import number, stream

VICTIM = "2001:db8:100::5"


@pytest.fixture
def chat(link):
    with contextlib.closing(ChatServices(link.receiver)) as services:
        yield services


@pytest.fixture
def tell(replay, link, chat):
    """Call it with packets. It returns the messages in each room."""

    def telling(packets):
        config = "home 2001:db8:100::/48\n" + chat.lines
        replay(config, packets, "--notify", ns=link.receiver, env=chat.environment)
        return chat.rooms

    return telling


def test_an_address_stays_text_and_the_filter_can_be_copied(tell, replay):
    first, victim = number("2001:db8:f::1"), number(VICTIM)
    flood = [
        wire.udp(5 + i / 4000, first + (i % 2000 << 64), 123, victim, 1024 + i * 7 % 60000, 440)
        for i in range(8000)
    ]
    for url, (begun, ended) in tell(flood + stream(0, 60, 1)).items():
        assert f"flood at {VICTIM}: " in begun.text and "is over" in ended.text, url
        assert begun.markup == ended.markup == [], url
        assert tcpdump_count(replay.file, *ended.blocks) == len(flood), url


def test_a_botnets_filter_is_whole_or_left_out(tell, replay):
    victim, packets = number(VICTIM), stream(0, 60, 1)
    for i in range(12000):
        time, vector, port = 5 + i / 6000, i % 6, 1024 + i * 7 % 60000
        bot = number("2001:db8:aaaa:bbbb:cccc:dddd:eeee:ffff") + (i % 48 << 80)
        if vector < 5:
            flags = wire.SYN, wire.RST, wire.FIN, wire.ACK, wire.SYN | wire.ACK
            packets.append(wire.tcp(time, bot, port, victim, 443, flags[vector]))
        else:
            packets.append(wire.udp(time, bot, port, victim, 9999, 1000))
    rooms = tell(packets)
    whole = replay.incidents()[0]["filter"]["pcap"]
    assert len(whole) > 2000
    for url, (begun, *_, ended) in rooms.items():
        assert f"flood at {VICTIM}: " in begun.text, url
        if SERVICES[url] is teams:
            assert ended.blocks == [whole]
        else:
            assert "src host" not in ended.text and "--list incidents" in ended.text, url


@pytest.mark.parametrize(
    "name",
    ["<!channel> @channel", "@everyone <@1> <users/all>", "[a](www.b.org) *d* ~e~", "a&amp;b"],
)
def test_a_check_reaches_each_service_and_a_name_stays_text(weir, link, chat, config_file, name):
    config = config_file(f'sysname "{name}"\n' + chat.lines)
    weir.run("check", "--notify", "-f", config, ns=link.receiver, env=chat.environment)
    for url, (message,) in chat.rooms.items():
        assert (message.text, message.markup) == (
            f"{name}: this is a test of weir's notices",
            [],
        ), url


SCANNER = """
import ctypes, signal, socket
ctypes.CDLL(None).prctl(15, b"<!channel> `*`")
held = [socket.socket() for _ in range(400)]
for port, each in enumerate(held, 1):
    each.setblocking(False)
    each.connect_ex(("192.0.2.1", port))
signal.pause()
"""


def test_a_scanning_process_pages_nobody(weir, link, chat, open_path):
    link.connect()
    link.sender.ip(f"address flush dev {link.tx}")  # So the scanner's sockets stay open.
    Sensor(weir, link, open_path, chat.lines, "--owners", env=chat.environment)
    link.receiver.start(sys.executable, "-c", SCANNER)
    wait_until(lambda: all(chat.rooms.values()), "a notice in each room")
    for url, (message, *_) in chat.rooms.items():
        assert "by <!channel> " in message.text and message.markup == [], url


def test_format_overrides_the_url(weir, link, receivers, config_file):
    receiver = receivers(link.receiver)
    lines = [f'notify "{receiver.url}" format={name}\n' for name in ("json", "text", "teams")]
    weir.run("check", "--notify", "-f", config_file("".join(lines)), ns=link.receiver)
    whole, text, card = receiver.posts
    assert list(whole) == ["event", "text", "sysname", "time"]
    assert text == {"text": whole["text"]}
    assert teams(card).text == google_chat(text).text
