"""What a verdict must say, and what libpcap, nft and BIRD make of its filter."""

import pytest

from harness import run
from harness.oracles import libpcap_matches

from .wire import flow_of


def named(*reports):
    return {(s["host"], s["kind"]) for report in reports for s in report["suspects"]}


def verdict_on(flood):
    return str(flood.target[0]), "flood-target"


def bytes_of(packets):
    return sum(length for _, _, length in packets)


def matching_bytes(path, expression):
    return sum(libpcap_matches.__wrapped__(path, expression).values())  # Too large to cache.


def check_figures(suspect, flood, tolerance=0.02):
    assert suspect.get("network") == (str(flood.target) if flood.target.num_addresses > 1 else None)
    assert sorted(vector["name"] for vector in suspect["vectors"]) == sorted(flood.vectors)
    for unit, truth in ("packets", len(flood.packets)), ("bytes", bytes_of(flood.packets)):
        assert suspect[unit] == pytest.approx(truth, rel=tolerance)
        assert sum(v[unit] for v in suspect["vectors"]) == pytest.approx(truth, rel=tolerance)


def unfiltered(suspect):
    return {each["vector"] for each in suspect.get("unfiltered", [])}


def collateral_of(expression, target, packets, capture_of):
    """The share of conversations or of bytes that libpcap matches, whichever is larger."""
    packets = sorted(packets, key=lambda packet: packet[0])
    path = capture_of(packets, name="rest.pcap")
    hit, inbound = (libpcap_matches.__wrapped__(path, e) for e in (expression, f"dst net {target}"))
    broken, conversations = ({flow_of(packets[n - 1]) for n in found} for found in (hit, inbound))
    if not hit:
        return 0
    return max(len(broken) / len(conversations), sum(hit.values()) / sum(inbound.values()))


def check_expression(found, flood, rest, capture_of, whole=True):
    """`found` is a suspect's filter, and `rest` the packets of no flood. With `whole`, the filter
    is for all of the flood's vectors."""
    expression, attack = found["pcap"], capture_of(flood.packets, name="flood.pcap")
    covers = matching_bytes(attack, expression) / bytes_of(flood.packets)
    collateral = collateral_of(expression, flood.target, rest, capture_of)
    assert covers >= 0.95 or not whole, expression
    assert found["covers"] == pytest.approx(covers, abs=0.02), expression
    assert max(collateral, found["collateral"]) <= 0.01, expression
    assert found["collateral"] == pytest.approx(collateral, abs=0.005), expression


def ruleset(rules):
    return f"table inet weir {{\nchain in {{\ntype filter hook input priority 0;\n{rules}\n}}\n}}\n"


def check_nft(rules, namespace):
    assert rules and all(rule.endswith(" drop") for rule in rules.splitlines())
    namespace.run("nft", "-c", "-f", "-", input=ruleset(rules))


def check_flowspec(routes, version, folder):
    flow = f"flow{version}"
    assert routes and all(route.startswith(f"route {flow} ") for route in routes.splitlines())
    (folder / "bird.conf").write_text(
        f"router id 192.0.2.1;\n{flow} table flows;\nprotocol static {{\n{flow};\n{routes}\n}}\n"
    )
    run("bird", "-p", "-c", folder / "bird.conf")
