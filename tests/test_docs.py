import re
import runpy

from helpers import ROOT


def test_the_reference_pages_are_the_codes():
    for file, text in runpy.run_path(str(ROOT / "docs/write_reference.py"))["pages"]().items():
        assert (ROOT / "docs" / file).read_text() == text


def test_every_link_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
