"""Reading verdicts, and putting their rules to work."""

import json


def named(*reports):
    return {(s["host"], s["kind"]) for report in reports for s in report["suspects"]}


def unfiltered(suspect):
    return {each["vector"] for each in suspect.get("unfiltered", [])}


def ruleset(rules):
    return f"table inet weir {{\nchain in {{\ntype filter hook input priority 0;\n{rules}\n}}\n}}\n"


def nft_counts(namespace):
    """The packets of each counter in the namespace's rules, in their order."""
    listing = json.loads(namespace.run("nft", "-j", "list", "ruleset").stdout)
    terms = (t for item in listing["nftables"] for t in item.get("rule", {}).get("expr", []))
    return [term["counter"]["packets"] for term in terms if "counter" in term]
