"""`block floods` in front of a real web server, while real clients fetch from it."""

import contextlib
import socket
import threading
import time
from datetime import datetime

import pytest

from harness import wait_until
from harness.sensor import Sensor
from verdicts.checks import nft_counts, unfiltered
from verdicts.web_site import BACKEND, TARGETS, Site

SERVER = TARGETS[4]
CLIENTS = "100.64.0.0/24"
CONFIG = f"home {SERVER}\nblock floods\n"
LONGEST_FLOOD = 60  # Seconds. Each test stops its flood much sooner.


class Clients:
    """Fetch the page twenty times a second, each time from the next of 250 addresses."""

    def __init__(self, link):
        self.results = []
        self._link, self._stop = link, threading.Event()
        self._thread = threading.Thread(target=self._fetch_all)

    def __enter__(self):
        self._thread.start()
        wait_until(lambda: len(self.results) >= 20, "the first requests")
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _fetch_all(self):
        with self._link.sender.entered():
            for number in range(20 * 2 * LONGEST_FLOOD):
                self.results.append(self._fetch(f"100.64.0.{1 + number % 250}"))
                if self._stop.wait(0.05):
                    return

    @staticmethod
    def _fetch(address):
        """A lost DNS answer costs the server five seconds, so it counts as a failure."""
        with (
            contextlib.suppress(OSError),
            socket.create_connection((SERVER, 80), 4, (address, 0)) as client,
        ):
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return client.makefile("rb").read().endswith(BACKEND.encode())
        return False


class Stage:
    """The sender owns all other addresses, so the server can answer forged sources too."""

    def __init__(self, weir, link, folder):
        self.link, self.site = link, Site(link, folder, 4)
        link.sender.ip("route add local default dev lo table main")
        link.receiver.ip(f"route add default via {link.sender_ip}")
        # nft sees what weir has let through.
        link.receiver.run(
            "nft",
            "add table ip passed;"
            "add chain ip passed in { type filter hook prerouting priority 0; };"
            f"add rule ip passed in ip saddr {{ {CLIENTS}, {link.sender_ip} }} counter accept;"
            "add rule ip passed in counter",
        )
        self.sensor = Sensor(weir, link, folder, CONFIG)

    def hping3(self, arguments):
        words = "hping3", "-nq", "-i", "u100", "-c", 10_000 * LONGEST_FLOOD, *arguments.split()
        return self.link.sender.start("timeout", LONGEST_FLOOD, *words, SERVER)

    def reflection(self, settings):
        stream = f"reflection:dst={SERVER},pps=5000,packets={5000 * LONGEST_FLOOD},{settings}"
        return self.link.start_traffic("--pace", stream)

    def share_dropped(self):
        """Of the packets that come from neither a client nor the resolver, over a second."""

        def counts():
            return [self.link.sender.interface(self.link.tx)["stats64"]["tx"]["packets"]] + (
                nft_counts(self.link.receiver)
            )

        before = counts()
        time.sleep(1)
        sent, honest, passed = (new - old for new, old in zip(counts(), before, strict=True))
        assert sent - honest > 500
        return 1 - passed / (sent - honest)

    def seconds_between(self, first, second):
        """From the latest event of one kind to the latest of another."""

        def latest_times():
            times = {event["kind"]: event["time"] for event in self.sensor.last()["events"]}
            return first in times and second in times and times

        times = wait_until(latest_times, "the events", interval=0.2)
        return (
            datetime.fromisoformat(times[second]) - datetime.fromisoformat(times[first])
        ).total_seconds()


FLOODS = {
    "syn": lambda stage: stage.hping3("-S -p 80 --rand-source"),
    "ack from one host": lambda stage: stage.hping3("-A -p 80 -a 203.0.113.9"),
    "udp": lambda stage: stage.hping3("--udp -p 80 -d 200 --rand-source"),
    "icmp": lambda stage: stage.hping3("--icmp --rand-source"),
    "dns": lambda stage: stage.reflection("sport=53,size=200"),
    "ntp": lambda stage: stage.reflection("sport=123"),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_the_flood_is_dropped_and_the_clients_are_served(weir, link, open_path, flood):
    stage = Stage(weir, link, open_path)
    with Clients(link) as clients, FLOODS[flood](stage):
        stage.sensor.process.wait_for("is blocked: ")
        assert stage.share_dropped() >= 0.95
    assert stage.seconds_between("suspect", "blocked") <= 3
    assert all(clients.results)
    assert "no longer" not in stage.sensor.process.stderr


def test_the_rule_follows_a_flood_that_changes_its_vector(weir, link, open_path):
    stage = Stage(weir, link, open_path)
    with Clients(link) as clients:
        for flood, term in ("ntp", "port 123"), ("syn", "tcp-syn"), ("dns", "port 53"):
            with FLOODS[flood](stage):
                stage.sensor.process.wait_for(term)
                assert stage.share_dropped() >= 0.95, flood
    assert all(clients.results)


FORGERIES = {
    "nobody's ACKs": ("-A -p 80 --rand-source", "ack"),
    "the resolver": ("--udp -k -s 53 -p ++1024 -d 900 -a 192.0.2.1", "dns-reflection"),
    "a client": ("-A -p 80 -a 100.64.0.1", "ack"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_flood_that_no_rule_can_stop_gets_advice(weir, link, open_path, forgery):
    arguments, vector = FORGERIES[forgery]
    stage = Stage(weir, link, open_path)
    with Clients(link) as clients, stage.hping3(arguments):
        stage.sensor.process.wait_for("flood at")
        seen = len(clients.results)
        wait_until(lambda: len(clients.results) >= seen + 40, "more requests")
    report = stage.sensor.last()
    (incident,) = report["incidents"]
    assert unfiltered(incident) == {vector}
    assert report["total"]["blocked"] == 0
    assert all(clients.results)
