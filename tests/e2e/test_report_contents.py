"""What the pages say of incidents, triggers and hosts."""

import os
import re
import subprocess

from alerts.traffic import HOME, TARGET, flood, stream
from harness import WEIR, Process, wait_until, write_pcap
from harness.packets import tcp_frame, udp_frame
from harness.site import Page, host_card, log_rows

DAY = 86400
LISTS = "topn_ip 20\ntopn_conversations 20\n"


def capture(folder, frames):
    return write_pcap(folder / "in.pcap", sorted(frames, key=lambda frame: frame[0]))


def publish(weir, folder, config, frames):
    (folder / "weir.conf").write_text(config)
    weir.run("run", "-r", capture(folder, frames), "-f", folder / "weir.conf", "-o", folder)
    weir.run("report", "-o", folder)
    return folder / "www"


def sweep(start, source):
    return [
        (start + i / 100, tcp_frame(source, 4000, f"198.19.9.{i}", 445, "S")) for i in range(80)
    ]


def test_a_flood_that_spreads_between_two_runs_is_listed_once(weir, tmp_path):
    def incidents():
        weir.run("report", "-o", tmp_path, status=None)
        front = tmp_path / "www/index.html"
        return [row for row in log_rows(front) if "flood-target" in row] if front.exists() else []

    (tmp_path / "weir.conf").write_text(HOME + LISTS)
    words = "run", "-r", "-", "-a", 10, "-f", tmp_path / "weir.conf", "-o", tmp_path
    with Process(WEIR, *words, stdin=subprocess.PIPE) as sensor:
        with sensor.popen.stdin as pipe:
            pipe.write(capture(tmp_path, flood(0, 3) + stream(0, 24, 50)).read_bytes())
            pipe.flush()
            (row,) = wait_until(incidents)
            assert f"{TARGET} still open" in row
            wider = flood(25, 2, "192.0.2.0", 12000, hosts=256) + stream(24, 60, 2)
            pipe.write(capture(tmp_path, wider).read_bytes()[24:])
        sensor.wait()
    (row,) = incidents()
    assert "192.0.2.0/24 for 27 s" in row
    assert "still open" not in "".join(page.read_text() for page in tmp_path.glob("www/*.html"))

    assert 'href="hosts-0.html#192.0.2.0/24"' in (tmp_path / "www/index.html").read_text()
    card = host_card(tmp_path / "www", "192.0.2.0/24")
    assert "flood-target" in card and f"Host Sent Received {TARGET} 0 B" in card


def test_the_front_page_has_the_largest_flood_and_the_sweep(weir, tmp_path):
    small = [flood(100 * i, 2, f"192.0.2.{10 + 40 * i}", 2000) for i in range(1, 6)]
    frames = sum(small, flood(0, 8, rate=2000)) + flood(700, 2, rate=2000) + stream(0, 900, 0.5)
    www = publish(weir, tmp_path, HOME, frames + sweep(800, "192.0.2.66"))
    assert "Incidents 8" in " ".join(Page(www / "index.html").text.split())
    rows = log_rows(www / "index.html")
    assert len(rows) == 4 and "address-scan 192.0.2.66" in rows[0]
    assert f"08:00:00 flood-target {TARGET} for 8 s" in rows[-1] and "1 more like it" in rows[-1]


def test_a_triggers_row_names_all_its_hosts_among_busier_ones(weir, tmp_path):
    config = LISTS + 'bpf "ports" "dns" "port 53"\ntrigger "spike" "ports.dns > 100 pps" after=1s\n'
    senders = [f"192.0.2.{70 + i}" for i in range(5)]
    busy = [stream(0, 12, 20, f"192.0.2.{100 + i}", size=1400) for i in range(40)]
    spike = [stream(5, 3, 60, sender, "198.19.0.53", port=53) for sender in senders]
    www = publish(weir, tmp_path, config, sum(busy + spike, []))
    (row,) = log_rows(www / "index.html")
    assert sorted(re.findall(r"\b19[28]\.[\d.]*\d", row)) == [*senders, "198.19.0.53"]
    assert "spike trigger on" in host_card(www, senders[-1])


def test_a_host_has_its_figures_peers_and_services_for_each_day(weir, tmp_path):
    host = "192.0.2.7"
    friday = [(0, tcp_frame(host, 50000, "198.19.0.1", 443, "S"), 100)]
    friday += [(1, tcp_frame("198.19.0.1", 443, host, 50000, "SA"), 9000)]
    saturday = [(DAY, tcp_frame("198.19.0.2", 50000, host, 22, "S"), 200)]
    saturday += [(DAY + 1, tcp_frame(host, 22, "198.19.0.2", 50000, "SA"), 3000)]
    card = host_card(publish(weir, tmp_path, HOME + LISTS, friday + saturday), host)
    assert card == (
        f"{host} Saturday 2027-01-16 Sent 3.00 kB in 1 packet and received 200 B in 1 packet. "
        "The busiest hour was 08:00, with 3.20 kB. With Sent Received 198.19.0.2 3.00 kB 200 B "
        "Service Sent Received serves 22/tcp ssh 3.00 kB 200 B "
        "Friday 2027-01-15 Sent 100 B in 1 packet and received 9.00 kB in 1 packet. "
        "The busiest hour was 08:00, with 9.10 kB. With Sent Received 198.19.0.1 100 B 9.00 kB "
        "Service Sent Received uses 443/tcp https 100 B 9.00 kB"
    )


def test_background_scans_get_few_pages_and_only_what_changed_is_written(weir, tmp_path):
    quiet, peer = "192.0.2.7", "198.19.200.9"
    noise = [
        (
            i / 10,
            tcp_frame(f"198.18.{i // 250}.{i % 250}", 4000, f"192.0.2.{100 + i % 99}", 23, "S"),
            200,
        )
        for i in range(3000)
    ]
    talk = [
        (5, udp_frame(quiet, 5000, peer, 53), 60),
        (6, udp_frame(peer, 53, "192.0.2.8", 9), 9000),
    ]
    www = publish(weir, tmp_path, HOME + LISTS, noise + talk)
    pages = list(www.glob("hosts-*.html"))  # Beside the 1000 busiest, a few are suspects.
    assert 1000 < sum(page.read_text().count('class="card host"') for page in pages) < 1050
    assert "Sent 60 B" in host_card(www, quiet) and "Sent 9.00 kB" in host_card(www, peer)

    for page in pages:
        os.utime(page, (0, 0))
    publish(weir, tmp_path, HOME + LISTS, [(4000, udp_frame(quiet, 5000, peer, 53), 60)])
    written = {page.name for page in pages if page.stat().st_mtime > 0}
    assert written == {"hosts-7.html", "hosts-9.html", "hosts-0.html"}  # The last has the /24.
