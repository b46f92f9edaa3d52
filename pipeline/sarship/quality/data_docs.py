"""Great Expectations' results as offline pages. Its own Data Docs load their scripts from CDNs."""

from pathlib import Path
from typing import Any

from jinja2 import Template

from sarship.files.atomic import write_text

PAGES = {"chips": ("index.html", "Chips"), "ais": ("ais.html", "AIS records")}
TEMPLATE = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)


def write_data_docs(suites: dict[str, list[Any]], folder: Path, simulated: bool) -> None:
    """Each suite's results as one table, failures first."""
    for suite, (file, title) in PAGES.items():
        rows = sorted(map(_row, suites[suite]), key=lambda row: row["passed"])
        page = TEMPLATE.render(title=title, simulated=simulated, pages=PAGES.values(), rows=rows)
        write_text(folder / file, page)


def _row(result: Any) -> dict[str, Any]:
    config, found = result.expectation_config, result.result
    if "unexpected_count" in found:
        observed = f"{found['unexpected_count']:,} of {found['element_count']:,} rows break it"
    else:
        observed = f"{found['observed_value']:,.6g}"
    return {
        "passed": bool(result.success),
        "column": config.kwargs.get("column", ""),
        "expectation": config.description,
        "observed": observed,
    }
