"""The pages of a bad night, in Chromium. With WEIR_PICTURES=FOLDER it saves what it sees."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from harness import Weir, night, wait_until
from harness.browser import DESKTOP, PHONE, Browser
from harness.pcap import write_pcapng
from harness.site import Page, follow_every_link

OUTBREAK, BACKUP = "hour-2027-01-14T22.html", "hour-2027-01-15T02.html"
DAY_GRAPH, WEEK_GRAPH = ".card:nth-of-type(2)", ".card:nth-of-type(3)"


@pytest.fixture(scope="module")
def www(tmp_path_factory):
    folder = tmp_path_factory.mktemp("night")
    (folder / "weir.conf").write_text(night.CONFIG)
    capture = write_pcapng(folder / "night.pcapng", night.frames())
    Weir().run("run", "-r", capture, "-f", folder / "weir.conf", "-o", folder)
    Weir().run("report", "-o", folder)
    return folder / "www"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with contextlib.closing(Browser(tmp_path_factory.mktemp("profile"))) as browser:
        yield browser


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def size(request):
    return request.param


@pytest.fixture
def browser(chromium, www, size):
    yield chromium.set_up(size)
    requests, complaints = chromium.requests, chromium.complaints
    chromium.requests, chromium.complaints = [], []
    assert complaints == []
    assert requests and all(url.startswith((www.as_uri(), "data:")) for url in requests)


def across_the_day(seconds):
    """Where that time is in the graph of the last day."""
    return 1 + (seconds + 150) / 86400


def contrast(one, other):
    """As WCAG has it, of two colours in CSS's words."""

    def luminance(colour):
        parts = [float(part) for part in re.findall(r"[\d.]+", colour)[:3]]
        parts = [part / 255 for part in parts] if colour.startswith("rgb") else parts
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    return max(luminance(one), luminance(other)) / min(luminance(one), luminance(other))


def backgrounds(browser, selector):
    return browser.each(selector, "getComputedStyle(e).backgroundColor")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_kind_of_page_fits_and_can_be_read(browser, www, size, scheme):
    browser.set_up(size, scheme)
    names = "index top signatures summaries events hosts set-ports day-2027-01-15".split()
    names += "hosts-1", "hosts-40"
    for name in OUTBREAK, BACKUP, *(f"{name}.html" for name in names):
        browser.open(www / name)
        if folder := os.environ.get("WEIR_PICTURES"):
            browser.picture(Path(folder, f"{name}-{size[0]}-{scheme}.png"), 2000)
        assert browser.evaluate("document.documentElement.scrollWidth") <= size[0], name
        card = backgrounds(browser, ".card")[0]
        assert (contrast(card, "rgb(0, 0, 0)") < 2) == (scheme == "dark")
        colours = browser.each(
            ".card :is(a, td, b, .kind):not(.hours *)", "getComputedStyle(e).color"
        )
        assert min(contrast(card, colour) for colour in set(colours)) >= 4.5, name


def test_the_front_page_opens_with_the_night(browser, www, size):
    browser.open(www / "index.html")
    tiles = browser.texts(".four .tile")
    assert tiles == ["Incidents 100+", "Triggers 61", "Drops 1.23k", "Gaps 50 min"]
    rows = browser.texts(".log tbody tr")
    assert "04:05:00 gap Nothing was counted for 50 min" in rows[0]
    assert "backup trigger on" in rows[1] and "59 more" in rows[1]
    assert "burst-20270115T011025Z.pcap" in rows[2]
    assert "00:20:00 drops 1,234 packets" in rows[3]
    assert "Thu 2027-01-14 22:10" in rows[4] and "address-scan" in rows[4]
    assert browser.boxes(".log tbody tr")[3]["bottom"] < size[1]

    marks = dict(browser.each(".hours > a", "[e.href.slice(-7, -5), e.className]"))
    assert {hour: mark for hour, mark in marks.items() if mark != "calm"} == {
        "22": "alarm",
        "00": "calm drops",
        "01": "calm trigger",
        "02": "calm trigger",
        "04": "calm gap",
    }


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_key_of_the_map_is_true(browser, www, size, scheme):
    browser.set_up(size, scheme).open(www / "summaries.html")
    (card, *_), (less, more) = backgrounds(browser, ".card"), backgrounds(browser, ".key .calm")
    (busiest,) = backgrounds(browser, f'.hours [href="{BACKUP}"]')
    (quiet,) = backgrounds(browser, ".hours > a.gap")
    assert browser.texts(".key span")[0] == "less and more traffic"
    assert more == busiest
    assert contrast(card, less) < contrast(card, quiet) < contrast(card, more)


@pytest.mark.parametrize("script", [True, False], ids=["script", "no script"])
def test_from_an_alarm_to_its_cause(browser, www, size, script):
    browser.set_up(size, script=script).open(www / "index.html")
    browser.click(".log tbody tr:nth-child(2) a").arrives_at(BACKUP)
    assert browser.texts("h3")[:3] == ["Events and captures", "Hosts", "Hosts, by packets"]
    assert "backup-20270115T025924Z.pcap" in browser.texts(".card")[0]
    assert browser.texts(".bars li:first-child")[:2] == [
        f"{night.SERVER} 57.6 MB",
        f"{night.CHATTY} 2,520",
    ]

    browser.click(".bars a").arrives_at(f"hosts-40.html#{night.SERVER}")
    (card,) = wait_until(lambda: [text for text in browser.texts(".host") if text])
    assert "Sent 57.6 MB in 960 packets" in card and "The busiest hour was 02:00" in card
    assert f"{night.STORE} 57.6 MB 0 B" in card
    browser.click(".host:target p a").arrives_at(BACKUP)
    browser.click("[rel=prev]").arrives_at("hour-2027-01-15T01.html")
    browser.click("[rel=next]").arrives_at(BACKUP)
    browser.click("[rel=up]").arrives_at("day-2027-01-15.html")
    browser.click(".hours > a.gap").arrives_at("hour-2027-01-15T04.html")


def test_a_graph_gives_its_values_and_leads_to_the_hour(browser, www):
    plot = f"{DAY_GRAPH} .plot"
    browser.open(www / "set-ports.html").point(plot, across_the_day(night.OUTAGE.start + 1200))
    assert browser.texts(".tip") == ["Fri 2027-01-15 04:25 to 04:30 Nothing was counted"]

    browser.point(plot, across_the_day(night.BACKUP.start + 1800))
    assert browser.texts(".tip b") == ["Fri 2027-01-15 02:30 to 02:35"]
    assert browser.texts(".tip small")[0].startswith("Average bit/s")
    assert browser.texts(".tip tr")[:2] == ["p0 136k", "p1 7.73k"]  # (30 + 8 * 60) kB in 30 s.
    (tip,) = browser.boxes(".tip")
    assert 0 <= tip["left"] and tip["right"] <= browser.evaluate("innerWidth")
    browser.click(plot, across_the_day(night.BACKUP.start + 1800)).arrives_at(BACKUP)


def test_a_quiet_line_is_drawn_and_can_be_shown_alone(browser, www):
    browser.open(www / "set-ports.html")
    strokes = (
        "[...e.querySelectorAll('.line')].map(line => getComputedStyle(line).stroke).join(';')"
    )
    (colours,) = set(browser.each(".plot", strokes))
    assert len(set(colours.split(";"))) == 13

    def drawn():
        return [box for box in browser.boxes(f"{DAY_GRAPH} .plot .line") if box["width"] > 0]

    row = f"{DAY_GRAPH} .legend tbody tr:nth-child(12)"
    before = browser.texts(f"{DAY_GRAPH} .plot i span")
    browser.click(row)
    wait_until(lambda: len(drawn()) == 1, "one line")
    assert browser.texts(f"{DAY_GRAPH} .plot i span")[-1] == "1.6k"
    ((line,), (plot,)) = drawn(), browser.boxes(f"{DAY_GRAPH} .plot")
    assert line["height"] / plot["height"] == pytest.approx(1440 / 1600, abs=0.03)
    browser.point(f"{DAY_GRAPH} .plot", across_the_day(night.BURST))
    assert browser.texts(".tip tr") == ["p11 1.44k"]  # 54 kB in five minutes.

    browser.click(row)
    wait_until(lambda: len(drawn()) == 13, "all lines")
    assert browser.texts(f"{DAY_GRAPH} .plot i span") == before


@pytest.mark.parametrize("size", [PHONE], ids=["phone"])
def test_a_finger_that_misses_a_spike_of_the_week_still_opens_its_hour(browser, www):
    plot = f"{WEEK_GRAPH} .plot"
    (box,) = browser.open(www / "worms.html").boxes(plot)
    spike, pixel = 1 + night.OUTBREAK / (7 * 86400), 1 / box["width"]
    browser.click(plot, spike + 7 * pixel)
    assert browser.texts(".tip b") == ["Thu 2027-01-14 22:00 to 22:30"]
    assert browser.texts(".tip small") == ["Most in a period; tap again to open"]
    browser.click(plot, spike - 3 * pixel).arrives_at(OUTBREAK)


def test_an_outbreak_on_thursday_night_stands_over_thursday(browser, www):
    browser.open(www / "worms.html")
    (path, *_) = browser.each(f"{WEEK_GRAPH} g.bad .line", "e.getAttribute('d')")
    (plot,) = browser.boxes(f"{WEEK_GRAPH} .plot")
    x = plot["x"] + plot["width"] * int(re.search(r"H(\d+)V", path)[1]) / 336
    days = zip(
        browser.texts(f"{WEEK_GRAPH} u span"), browser.boxes(f"{WEEK_GRAPH} u span"), strict=True
    )
    named = [(abs(box["x"] + box["width"] / 2 - x), name) for name, box in days if name]
    assert min(named)[1] == "Thu 14"


@pytest.mark.parametrize(
    ("typed", "page", "says"),
    [
        (" 2001:DB8:0::0A07 ", f"hosts-7.html#{night.QUIET}", "Sent 54.0 kB in 6 packets"),
        (night.SCANNERS[0], f"hosts-1.html#{night.SCANNERS[0]}", "address-scan"),
        ("192.0.2.1", "hosts-1.html#192.0.2.1", "192.0.2.1 has no page"),
        ("198.18.0.9/24", "hosts-0.html#198.18.0.0/24", f"{night.SERVER} 57.6 MB"),
        ("2001:db8::1:2/112", "hosts-0.html#2001:db8::1:0/112", "2001:db8::1:0/112 has no page"),
    ],
    ids=["quiet", "suspect", "unknown", "network", "unknown network"],
)
def test_any_host_can_be_looked_up(browser, www, typed, page, says):
    browser.open(www / "hosts.html").type("input", "<b>198.18").click(".search button")
    wait_until(lambda: "not an IPv4" in browser.each("input", "e.validationMessage")[0])
    browser.type("input", typed).click(".search button").arrives_at(page)
    (text,) = wait_until(lambda: [text for text in browser.texts(".host, .missing") if text])
    assert says in text


def test_300_scanners_are_300_and_every_cut_has_a_note(www):
    assert "<span>300</span>" in Page(www / "index.html").markup
    for name in OUTBREAK, "day-2027-01-14.html":
        text = Page(www / name).text
        assert "Suspects (300)" in text and "Worm hosts (300)" in text
        assert all(text.count(f"{scanner} ") >= 2 for scanner in night.SCANNERS)
        assert text.count("The first 20 of") == 5 and re.search(r"These are \d+ of 10\d", text)


def test_every_address_is_a_link_to_its_host(www):
    address = r"\b(?:198\.1[89]\.\d+\.\d+|2001:db8::[\da-f]+)\b"
    linked = set()
    for name in follow_every_link(www):
        markup = (www / name).read_text()
        linked |= set(re.findall(r'<a href="(hosts-\d+.html)#([^"]+)">\2</a>', markup))
        plain = re.sub(r"<a [^>]*>[^<]*</a>|<h3>[^<]*</h3>|<[^>]*>", " ", markup)
        assert not re.search(address, plain), name
    for host in night.SERVER, night.QUIET, *night.SCANNERS:
        (page,) = [page for page, anchor in linked if anchor == host]
        assert f'id="{host}"' in (www / page).read_text()
