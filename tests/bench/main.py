"""Runs the sections that scripts/bench was asked for, by the method in performance.md."""

import argparse
import os
import platform
import re
import signal
import sys
import time
from pathlib import Path

from block_sections import block
from file_sections import files
from harness import SOURCE
from harness.environment import privileged
from history_sections import history
from host_sections import host
from party_sections import owners, situations
from rig import Rig
from rule_sections import rules
from sensor_sections import features, gain, sensor, variants
from sizing_sections import million, sizing, small, top
from who_sections import who

SECTIONS = {
    section.__name__: section
    for section in (
        *(sensor, gain, variants, rules, features, block, sizing, million, small, top),
        *(files, host, history, owners, situations, who),
    )
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    for flag in "--quick", "--write", "--list":
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--against", type=lambda text: Path(text).resolve())
    parser.add_argument("sections", nargs="*")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; see --list")
    if arguments.rounds is None:
        arguments.rounds = 1 if arguments.quick else 5
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.against and not arguments.against.is_file():
        parser.error(f"there is no program {arguments.against}")
    return arguments


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
        f"Linux {platform.release().split('-')[0]}."
    )


def write_block(name: str, text: str) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- end --> in the manual."""
    marker = f"<!-- {name} -->\n"
    (page,) = [page for page in SOURCE.glob("docs/*/*.md") if marker in page.read_text()]
    before, _, rest = page.read_text().partition(marker)
    page.write_text(f"{before}{marker}\n{text}\n\n{rest[rest.index('<!-- end -->') :]}")


def run_section(name: str, rig: Rig, write: bool) -> None:
    print(f"\n## {name}: {SECTIONS[name].__doc__}\n", flush=True)
    began = time.monotonic()
    tables = SECTIONS[name](rig)
    print(*tables, f"({time.monotonic() - began:.0f} s)", sep="\n\n", flush=True)
    if write and name != gain.__name__:  # The manual has no figures of other builds.
        write_block(name, "\n\n".join(map(str, tables)))
    if write and name == sensor.__name__:
        write_block("machine", machine())


def main() -> int | str:
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{name:10} {section.__doc__}" for name, section in SECTIONS.items()))
        return 0
    if not privileged():
        return "bench: this needs root, for network namespaces and BPF"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the namespaces go.
    print(f"{machine()} Rounds: {arguments.rounds}. Figures are median (minimum to maximum).")
    with Rig(arguments.rounds, arguments.quick, arguments.against) as rig:
        for name in arguments.sections or SECTIONS:
            run_section(name, rig, arguments.write)
    return 0


if __name__ == "__main__":
    sys.exit(main())
