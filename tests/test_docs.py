import re
import runpy

from helpers import ROOT


def test_the_params_page_is_the_schemas():
    page = runpy.run_path(str(ROOT / "docs/write_params.py"))["page"]()
    assert (ROOT / "docs/params.md").read_text() == page


def test_every_link_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
