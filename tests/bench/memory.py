"""The memory that processes take, together with their maps in the kernel."""

import contextlib
import re
from pathlib import Path


def _fields_of(text: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+):\s+(\S+)", text))


def memory_mib(*pids: int) -> float:
    """A page that several processes share, such as a library's, counts once among them all."""
    maps: dict[str, int] = {}
    # The kernel lists a mapping again if it grows meanwhile, so they are kept by their starts.
    resident: dict[tuple[int, str], int] = {}
    for pid in pids:
        for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if "map_id" in (fields := _fields_of(entry.read_text())):
                    maps[fields["map_id"]] = int(fields["memlock"])
        for mapping in re.split(r"(?m)^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
            if mapping and "bpf-map" not in mapping:
                resident[pid, mapping.partition("-")[0]] = int(_fields_of(mapping)["Pss"]) << 10
    return (sum(resident.values()) + sum(maps.values())) / (1 << 20)
