"""tcpdump finds a flood's packets with weir's filter, in the capture that weir itself saved."""

import pytest

from harness import run, write_pcap
from harness.packets import ethernet, icmp, ip, ipv6, tcp, udp
from harness.sensor import captures_in
from harness.wrappings import TAGS, mpls, pppoe, vxlan

TARGET, TARGET6 = "198.19.255.5", "2001:db8::5"
PACKETS = 2500


def source(number):
    return f"32.{number % 250}.{number // 250}.7"


def ntp(number):
    return ip(source(number), TARGET, udp(123, 1024 + number, bytes(440)))


def syn_behind_options(number):
    segment = tcp(1024 + number, 443, "S", seq=number)
    return ipv6(f"3fff:{number:x}::1", TARGET6, segment, extensions=[(60, bytes(6))])


FLOODS = {
    "vlan": lambda n: ethernet(ntp(n), tags=[(0x8100, 7)]),
    "vntag": lambda n: TAGS["vntag"](ntp(n)),
    "pppoe": lambda n: ethernet(pppoe(ntp(n), 0x21), 0x8864),
    "mpls in a vlan": lambda n: ethernet(mpls(ntp(n), 1), 0x8847, tags=[(0x8100, 7)]),
    "vxlan": lambda n: vxlan(ethernet(ntp(n))),
    "ipv6 options": lambda n: ethernet(syn_behind_options(n)),
    "echo replies": lambda n: ethernet(ip(source(n), TARGET, icmp(0, payload=bytes(100)))),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_the_filter_matches_the_capture(weir, open_path, config_file, flood):
    frames = [FLOODS[flood](number) for number in range(PACKETS)]
    path, out = write_pcap(open_path / "flood.pcap", frames, gap=0.0005), open_path / "out"
    config = config_file('decap vxlan\ntrigger "flood" "floods > 0"\n')
    weir.run("run", "-r", path, "-f", config, "-o", out)
    (incident,) = weir.report("-o", out, "--list", "incidents")["incidents"]
    (capture,) = captures_in(out / "captures")
    assert incident["filter"]["covers"] == 1
    assert capture.count(incident["filter"]["pcap"]) == capture.count() == PACKETS

    assert incident["filter"]["nft"].removesuffix(" drop") in (out / "filters.nft").read_text()
    (open_path / "bird.conf").write_text(f'router id 192.0.2.1;\ninclude "{out}/flowspec.conf";\n')
    run("bird", "-p", "-c", open_path / "bird.conf")
