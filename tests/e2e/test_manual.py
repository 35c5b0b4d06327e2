"""The manual, as it is installed."""

import re

import pytest

from harness import BUILD, SOURCE, run


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def installed(tmp_path):
    # Installing writes some files into the build, where they must not become root's.
    written = re.escape(f"{BUILD}/") + r"(?=units/|\$\{)"
    script = re.sub(written, f"{tmp_path}/", (BUILD / "cmake_install.cmake").read_text())
    (tmp_path / "install.cmake").write_text(script)
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={tmp_path}/usr", "-P", tmp_path / "install.cmake")
    return tmp_path / "usr/share"


@pytest.mark.parametrize(
    ("page", "markdown"),
    [("man8/weir.8.gz", "commands.md"), ("man5/weir.conf.5.gz", "configuration.md")],
)
def test_a_man_page_has_all_the_code_of_its_markdown_and_no_markup(installed, page, markdown):
    shown = run("env", "MANWIDTH=80", "man", "--warnings", "-E", "UTF-8", installed / "man" / page)
    assert shown.stderr == ""
    assert max(map(len, shown.stdout.splitlines())) <= 80
    assert not re.search(r"`|\]\(|\|--|\\|^ *: ", shown.stdout, re.MULTILINE)

    source = (SOURCE / "docs/reference" / markdown).read_text()
    spans = re.findall(r"`([^`\n]+)`", source.replace(r"\|", "|"))
    text = " ".join(shown.stdout.split())
    assert len(spans) > 100
    assert [span for span in spans if span not in text] == []


def test_every_link_leads_somewhere_once_installed(installed):
    pages = list((installed / "doc/weir").rglob("*.md"))
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^): ]+)\)", p.read_text())]
    assert len(links) > 50 and "CHANGELOG.md" in [page.name for page in pages]
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), f"{page.name}: {link}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
