"""Reading what `weir report` leaves."""

import html
import ipaddress
import re
from html.parser import HTMLParser

from .pcap import START
from .process import run


def baseline(path, step, start, end, function="AVERAGE"):
    """{start of the step: (count, bytes)}, in seconds from START."""
    words = "-r", step, "-s", START + start, "-e", START + end - 1
    rows = (
        row.split()
        for row in run("rrdtool", "fetch", path, function, *words).stdout.splitlines()[2:]
    )
    return {int(time[:-1]) - step - START: (float(a), float(b)) for time, a, b in rows}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.markup = [], "", path.read_text()
        self.feed(self.markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data + " "

    @property
    def links(self):
        targets = {attrs.get("href") or attrs.get("src") for _, attrs in self.tags}
        return {target.partition("#")[0] for target in targets if target} - {"", "data:,"}

    def graph(self, label):
        return re.search(rf'<svg[^>]*aria-label="{label}">.*?</svg>', self.markup)[0]


def _plain(markup):
    spaced = re.sub(r"</?(?:td|th|p|h\d|br)\b[^>]*>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())


def log_rows(page):
    """The text of each row in the page's first table of incidents and events."""
    table = re.search(r'class="rows log">.*?<tbody>(.*?)</tbody>', page.read_text(), re.S)
    return [_plain(row) for row in table[1].strip().splitlines()] if table else []


def host_card(www, name):
    """The text of a host's or a network's card."""
    page = www / f"hosts-{ipaddress.ip_network(name)[0].packed[-1]}.html"
    return _plain(re.search(f'id="{name}">(.*?)</article>', page.read_text(), re.S)[1])


def follow_every_link(www):
    seen, waiting = set(), {"index.html"}
    while waiting:
        seen.add(name := waiting.pop())
        assert re.fullmatch(r"[\w.-]+", name), f"{name} leads out of the folder"
        waiting |= Page(www / name).links - seen
    assert seen == {file.name for file in www.iterdir()}
    return seen
