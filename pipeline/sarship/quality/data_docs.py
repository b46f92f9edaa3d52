"""Great Expectations' results as offline pages. Its own Data Docs load their scripts from CDNs."""

from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Template

from sarship.files.atomic import write_text

PAGES = {"chips": ("index.html", "Chips"), "ais": ("ais.html", "AIS records")}
NOUNS = {"chips": "chips", "ais": "AIS records"}
MAX_NAMED = 3
TEMPLATE = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)


def write_data_docs(
    suites: dict[str, list[Any]],
    tables: dict[str, pd.DataFrame],
    promised: dict[str, pd.Series],
    folder: Path,
    made: str,
) -> None:
    """Each suite's results as one table, failures first."""
    simulated = bool(tables["chips"]["simulated"].any())
    for suite, (file, title) in PAGES.items():
        rows = [_row(result, tables[suite], NOUNS[suite], promised) for result in suites[suite]]
        rows.sort(key=lambda row: row["passed"])
        context = {"simulated": simulated, "pages": PAGES.values(), "rows": rows, "made": made}
        write_text(folder / file, TEMPLATE.render(title=title, **context))


def _row(
    result: Any, table: pd.DataFrame, noun: str, promised: dict[str, pd.Series]
) -> dict[str, Any]:
    config, found, named = result.expectation_config, result.result, []
    if (column := config.kwargs.get("column", "")) in promised:
        # Among this source's own chips, and not among those of all sources.
        observed = f"{promised[column].count():,} of {len(promised[column]):,} chips have a value"
    elif "unexpected_count" in found:
        observed = f"{found['unexpected_count']:,} of {found['element_count']:,} {noun} break it"
        named = table.loc[found["unexpected_index_list"][:MAX_NAMED], "chip_id"].tolist()
    else:
        observed = f"{found['observed_value']:,} {noun}"
    return {
        "passed": bool(result.success),
        "column": column,
        "expectation": config.description,
        "observed": observed,
        "named": named,
    }
