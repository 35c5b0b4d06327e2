"""Real clients and servers between namespaces. Each fault must get its own cause and no other."""

import json
import threading
import time
from types import SimpleNamespace

import pytest

from alerts.receiver import Receiver
from harness import IN_VM, parse_reports
from harness.environment import HAS_TCX
from harness.pump import pumping
from harness.sensor import Sensor

from . import servers
from .internet import FAMILIES, ROUND_TRIPS, address
from .scenarios import CURL, SCENARIOS, play, server_of, staged

DUMP = "dump", "--format", "json", "--top", "100", "-d", "1h"


def rows_of(process):
    (report,) = parse_reports(process.stop().stdout)
    return {(row["server"], row["port"]): row for row in report["services"]}


def test_each_fault_gets_its_own_cause(weir, internet, open_path):
    """One weir watches the clients' link by each hook, and one the router's two links inwards."""
    hooks = ["xdp-generic", "socket"] + ["tc"] * HAS_TCX
    places = {hook: ("office", "-i", "router", "--hook", hook) for hook in hooks}
    places["router"] = "router", "-i", "office", "-i", "datacentre", "--direction", "in"
    with staged(internet, open_path, SCENARIOS):
        watchers = {
            name: weir.start(*DUMP, *words, ns=internet[place])
            for name, (place, *words) in places.items()
        }
        play(internet, open_path, SCENARIOS)
        time.sleep(1)
        found = {name: rows_of(process) for name, process in watchers.items()}

    wrong = []
    for name, rows in found.items():
        for scenario in SCENARIOS:
            for family in FAMILIES:
                row = rows.get((server_of(scenario, family), scenario.port), {})
                # The router's own ICMP errors only go out.
                is_in_view = (name, scenario.name) != ("router", "prohibited")
                if is_in_view and not is_right(row, scenario):
                    wrong.append(f"{name}, {scenario.name}: {json.dumps(row)}")
    assert not wrong, "\n".join(wrong)


def is_right(row, scenario):
    troubles = [scenario.trouble] if scenario.trouble else []
    if row.get("trouble", []) != troubles or row.get("connections", 0) < scenario.attempts:
        return False
    if scenario.port == servers.BUSY_PORT and row["spurious"] == 0:
        return False
    response = row["response"].get("p50")
    return not scenario.think or response == pytest.approx(1000 * scenario.think, rel=0.2)


@pytest.mark.vm
def test_a_flood_leaves_the_delays_of_real_clients(weir, internet):
    target, other = address("town", 7, 4), address("town", 1, 4)
    internet.own("town", target)
    office = internet["office"]
    done = threading.Event()

    def flood(pump):
        while not done.wait(0.04):
            pump.play(2000 if IN_VM else 100_000)

    with servers.web_server(internet["town"], 80):
        watcher = weir.start(*DUMP, "-i", "router", "--hook", "xdp", ns=office)
        link = SimpleNamespace(receiver=office, rx="router")
        with pumping(link, "spoof", "--trace", 1 << 20) as pump:
            flooder = threading.Thread(target=flood, args=[pump])
            flooder.start()
            try:
                time.sleep(1.5)  # The mask settles in the flood's first second.
                calls = [f"http://{server}/" for server in (target, other)] * 20
                timing = "-H Connection:close -w '%{stderr}%{time_connect}\\n'"
                times = office.run("sh", "-c", f"{CURL} {timing} {' '.join(calls)} >/dev/null")
            finally:
                done.set()
                flooder.join()
        rows = rows_of(watcher)

    measured = sorted(1000 * float(line) for line in times.stderr.split())
    assert set(rows) == {(target, 80), (other, 80)}
    for row in rows.values():
        assert "trouble" not in row
        assert row["connections"] >= 18
        assert 0.95 * 1000 * ROUND_TRIPS["town"] < row["server_rtt"]["p50"] < 1.05 * measured[-5]


def test_an_outage_is_told_and_outlasts_a_restart(weir, internet, tmp_path):
    office, server = internet["office"], address("datacentre", 1, 4)
    link = SimpleNamespace(receiver=office, rx="router")
    receiver = Receiver(office)
    config = f"topn_services 20\nhome 198.18.0.0/15\n{receiver.line}"
    sensor = Sensor(weir, link, tmp_path, config + 'trigger "down" "outages > 0" after=1s\n')
    calling = f"for call in $(seq 400); do {CURL} http://{server}/ >/dev/null 2>&1; sleep 0.2; done"
    with office.start("sh", "-c", calling):
        with servers.web_server(internet["datacentre"], 80):
            time.sleep(1.5)
        sensor.process.wait_for(f"outage at {server}: port 80")
        receiver.wait_for(1)
        assert sensor.captures(1)[0].count("tcp[tcpflags] & tcp-rst != 0") > 0
        sensor.process.stop()
        sensor.start()
        with servers.web_server(internet["datacentre"], 80):
            sensor.process.wait_for("port 80 answers again")
            receiver.wait_for(2)
    receiver.close()

    assert receiver.events == ["outage", "recovered"]
    sensor.process.stop()
    report = weir.report("-o", sensor.out, "--since", "1h", "--list", "incidents")
    (incident,) = report["incidents"]
    assert [incident[key] for key in ("kind", "host", "proto", "port")] == ["outage", server, 6, 80]
    assert incident["end"]
