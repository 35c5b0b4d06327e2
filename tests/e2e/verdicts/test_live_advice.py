"""Every rule that weir gives for a flood at a real web server is put to work, and harms nobody."""

import pytest

from harness import wait_until
from harness.sensor import Sensor

from .checks import nft_counts, unfiltered
from .web_site import TARGETS, Site


def start_flood(link, version):
    each = f"dst={TARGETS[4]},ip={version},packets=4000,pps=2000"
    dns, ntp = f"reflection:{each},sport=53,size=200", f"reflection:{each}"
    return link.start_traffic("--pace", f"syn-flood:{each}", dns, ntp)


@pytest.mark.parametrize(("version", "has_clients"), [(4, True), (6, False)])
def test_the_rules_leave_the_clients_served(weir, link, open_path, version, has_clients):
    """Unless weir has seen the server's resolver, it must leave all short DNS answers alone."""
    site = Site(link, open_path, version)
    sensor = Sensor(weir, link, open_path, "topn_syn 20\n")
    for bystander in range(1, 5):  # From these weir learns that it sees both ways.
        link.sender.run("ping", "-n", "-c", 1, f"198.18.0.{bystander}")
    assert not has_clients or site.is_served()
    flood = start_flood(link, version)
    while has_clients and flood.running:
        site.is_served()
    flood.wait()
    report = sensor.counted(12_000)
    (suspect,), (incident,) = report["suspects"], report["incidents"]
    left = set() if has_clients else {"dns-reflection"}
    assert unfiltered(suspect) == unfiltered(incident) == left

    rules = sensor.out / "filters.nft"
    wait_until(lambda: rules.read_text().count(" drop ") == 3 - len(left), "the file of rules")
    link.receiver.run("nft", "-f", rules)
    flood = start_flood(link, version)
    assert all(site.is_served() for _ in range(6)), rules.read_text()
    flood.wait()
    stopped = 4000 * (3 - len(left))
    wait_until(lambda: sum(nft_counts(link.receiver)) == stopped, "the floods to be dropped")

    sensor.process.stop()
    link.receiver.run("nft", "-f", rules)
    assert nft_counts(link.receiver) == []
