"""The manual, as it is installed."""

import re

from harness import BUILD, run


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_once_installed(tmp_path):
    # Installing writes some files into the build, where they must not become root's.
    written = re.escape(f"{BUILD}/") + r"(?=units/|\$\{|[\w.]+\.gz)"
    script = re.sub(written, f"{tmp_path}/", (BUILD / "cmake_install.cmake").read_text())
    (tmp_path / "install.cmake").write_text(script)
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={tmp_path}/usr", "-P", tmp_path / "install.cmake")

    pages = list((tmp_path / "usr/share/doc/weir").rglob("*.md"))
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^): ]+)\)", p.read_text())]
    assert len(links) > 50 and "CHANGELOG.md" in [page.name for page in pages]
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.is_file(), f"{page.name}: {link}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {link}"
