"""Makes plain pages of the Data Docs, which load their scripts and styles from CDNs."""

from pathlib import Path
from string import Template

from lxml import html
from lxml.html import builder

PAGES = {"chips": ("index.html", "Chips"), "ais": ("ais.html", "AIS records")}
NEEDS_SCRIPTS = ".//script | .//img | .//*[@data-toggle='collapse' or contains(@class, 'collapse')]"
STATUS_ICONS = {"text-success": "passed", "text-danger": "failed"}
FRAME = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))


def publish_offline(site: Path, folder: Path, simulated: bool) -> None:
    """Each suite's results as one table, failures first."""
    folder.mkdir(parents=True, exist_ok=True)
    links = "".join(f'<a href="{file}">{title}</a>' for file, title in PAGES.values())
    for suite, (file, title) in PAGES.items():
        page = html.fromstring(next(site.glob(f"validations/{suite}/**/*.html")).read_text("utf-8"))
        # The first section is an overview, and each other is a column's.
        rows = [row for section in page.find_class("ge-section")[1:] for row in _rows(section)]
        rows.sort(key=lambda row: not row.find_class("text-danger"))
        body = "".join(html.tostring(row, encoding="unicode") for row in rows)
        heading = title + " (simulated data)" * simulated
        (folder / file).write_text(FRAME.substitute(title=heading, links=links, body=body), "utf-8")


def _rows(section: html.HtmlElement) -> list[html.HtmlElement]:
    for element in section.xpath(NEEDS_SCRIPTS):
        element.drop_tree()
    for style, word in STATUS_ICONS.items():
        for icon in section.xpath(f".//i[contains(@class, '{style}')]"):
            icon.text = word
    rows = section.xpath("(.//table)[1]/tbody/tr")
    for row in rows:
        row.insert(1, builder.TD(section.findtext(".//h5").strip()))
    return rows
