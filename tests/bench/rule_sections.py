"""What rules cost, with no list on."""

import collections
import struct
from pathlib import Path

from costs import Contender, Cost, measure_costs
from harness import BUILD, read_pcap, run
from harness.pump import pump_file
from monitors import Dump
from results import Table
from rig import SENDER_CPU, Figures, Rig, pinned
from workloads import EIGHTY_RULES, NOTHING, expressions_of, mixed_rules, subnets_and_ports

FLOWS = 10_000


def _ports_in(capture: Path) -> list[int]:
    """The busiest first."""
    pairs = (struct.unpack_from("!HH", record.frame, 34) for record in read_pcap(capture))
    counts = collections.Counter(port for pair in pairs for port in pair)
    return [port for port, _ in counts.most_common()]


def _interpreted(config: str, capture: Path) -> float:
    if not (expressions := expressions_of(config)):
        return 0
    command = pinned(SENDER_CPU, BUILD / "bench-libpcap", capture)
    return float(run(*command, input="\n".join(expressions)).stdout)


def rules(rig: Rig) -> list[Table]:
    """From no rule to 4096, against libpcap's interpreter"""
    capture = pump_file(rig.folder / "rules.pcap", FLOWS, "--trace", FLOWS)
    ports = _ports_in(capture)
    configs = {
        "None": NOTHING,
        "The 80": EIGHTY_RULES,
        "1000 subnets and 1000 ports": subnets_and_ports(1000, ports),
        "4096 mixed": mixed_rules(4096, ports),
    }
    costs: list[Cost] = []

    def measure(name: str) -> Figures:
        if not costs:  # All cases of a round run at the same time.
            contenders = [Contender(Dump(config), str(FLOWS)) for config in configs.values()]
            costs.extend(measure_costs(rig, contenders))
        cost = costs.pop(0)
        (report,) = cost.watch.reports
        lines = [line for each in report.get("sets", []) for line in each["lines"]]
        return {
            "Rules that matched": sum(line["packets"] > 0 for line in lines),
            "weir, ns": cost.total,
            "libpcap, ns": _interpreted(configs[name], capture),
            "Start-up, s": cost.watch.start_up_seconds,
        }

    figures = rig.compare(configs, measure)
    for row in figures.values():
        row["Times the 80"] = row["weir, ns"] / figures["The 80"]["weir, ns"]
    return [Table.of("Rules", figures)]
