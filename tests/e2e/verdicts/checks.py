"""Reading verdicts, and putting their rules to work."""


def named(*reports):
    return {(s["host"], s["kind"]) for report in reports for s in report["suspects"]}


def unfiltered(suspect):
    return {each["vector"] for each in suspect.get("unfiltered", [])}


def ruleset(rules):
    return f"table inet weir {{\nchain in {{\ntype filter hook input priority 0;\n{rules}\n}}\n}}\n"
