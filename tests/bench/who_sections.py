"""What blocklists and databases of countries cost."""

import random
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from block_sections import WATCH
from costs import Contender, measure_costs
from file_sections import measured_run
from harness import WEIR
from harness.mmdb import write_mmdb
from monitors import Sensor
from results import Table
from rig import Figures, Rig

ENTRIES = 1_000_000
HOME = "home 198.18.0.0/16\n"


def _address(chance: random.Random) -> IPv4Address:
    """Anywhere from 11.0.0.0 to 99.255.255.255, which has nothing private."""
    return IPv4Address(chance.randrange(11 << 24, 100 << 24))


FORMS: dict[str, Callable[[random.Random], str]] = {
    "IPv4 addresses": lambda chance: str(_address(chance)),
    "IPv6 networks": lambda chance: f"{IPv6Address(0x2A << 120 | chance.getrandbits(56) << 64)}/64",
    "JSON lines": lambda chance: f'{{"cidr":"{_address(chance)}/32","sblid":"SBL1","rir":"arin"}}',
    "CSV": lambda chance: f'"2027-01-01 10:00:00","{_address(chance)}","443","online"',
    "A hosts file": lambda chance: f"0.0.0.0 ads-{chance.getrandbits(64):x}.example",
}


def _list_of(rig: Rig, form: str, more: str = "") -> str:
    """Writes a list, and returns its directive."""
    chance = random.Random(1)
    lines = (FORMS[form](chance) + "\n" for _ in range(rig.scaled(ENTRIES)))
    return f'blocklist "{form}" "{rig.file(form, more + "".join(lines))}"\n'


def _loading(rig: Rig) -> Table:
    configs = {form: _list_of(rig, form) for form in FORMS}

    def measure(form: str) -> Figures:
        without, figures = (
            measured_run(rig, WEIR, "check", "-f", rig.file("weir.conf", HOME + config))[0]
            for config in ("", configs[form])
        )
        return {
            "Loading, s": figures["Elapsed, s"] - without["Elapsed, s"],
            "Peak memory adds, MiB": figures["Peak resident, MiB"] - without["Peak resident, MiB"],
        }

    return Table.of("A million entries as", rig.compare(FORMS, measure))


def _database(rig: Rig) -> Path:
    """It gives each /28 of the pump's servers an AS of its own."""
    networks = (f"{IPv4Address('198.19.0.0') + 16 * number}/28" for number in range(4096))
    records = {net: {"autonomous_system_number": 1 + n} for n, net in enumerate(networks)}
    return Path(write_mmdb(rig.folder / "geo.mmdb", records))


def _side_by_side(rig: Rig, directive: str) -> Figures:
    """Two sensors get the same packets each second, in short turns. The second has `directive`."""
    sensors = [Contender(Sensor(WATCH + HOME + more), "campus") for more in ("", directive)]
    without, cost = measure_costs(rig, sensors, rate=1_000_000)
    report = cost.watch.reports[-1]
    assert report.get("ases") or any(row["kind"] == "listed" for row in report["suspects"])
    return {
        "Without, ns": without.total,
        "Kernel adds, ns": cost.kernel - without.kernel,
        "User space adds, ns": cost.user - without.user,
        "% of without": 100 * cost.total / without.total,
        "Closing a period adds, s": cost.watch.closing_cpu_seconds
        - without.watch.closing_cpu_seconds,
    }


def who(rig: Rig) -> list[Table]:
    """Loading a blocklist; and a sensor without and with a blocklist or a database"""
    loading = _loading(rig)
    directives = {
        "A million addresses": _list_of(rig, "IPv4 addresses", "198.19.7.0/28\n"),
        "`geo`": f'geo "{_database(rig)}"\n',
    }
    costs = rig.compare(directives, lambda name: _side_by_side(rig, directives[name]))
    return [loading, Table.of("A sensor with", costs)]
