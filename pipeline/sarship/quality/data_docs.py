"""Makes plain pages of the Data Docs, which load their scripts and styles from CDNs."""

from pathlib import Path
from string import Template

from lxml import html

PAGES = {"chips": ("index.html", "Chips"), "ais": ("ais.html", "AIS records")}
NEEDS_SCRIPTS = ".//script | .//img | .//*[@data-toggle='collapse' or contains(@class, 'collapse')]"
STATUS_ICONS = {"text-success": "passed", "text-danger": "failed"}
FRAME = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))


def publish_offline(site: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    links = "".join(f'<a href="{file}">{title}</a>' for file, title in PAGES.values())
    for suite, (file, title) in PAGES.items():
        page = html.fromstring(next(site.glob(f"validations/{suite}/**/*.html")).read_text("utf-8"))
        sections = page.find_class("ge-section")
        for section in sections:
            _make_static(section)
        body = "".join(html.tostring(section, encoding="unicode") for section in sections)
        (folder / file).write_text(FRAME.substitute(title=title, links=links, body=body), "utf-8")


def _make_static(section: html.HtmlElement) -> None:
    for element in section.xpath(NEEDS_SCRIPTS):
        element.drop_tree()
    for link in section.xpath(".//a"):
        link.drop_tag()
    for style, word in STATUS_ICONS.items():
        for icon in section.xpath(f".//i[contains(@class, '{style}')]"):
            icon.text = word
