"""`--out`, and tables on the screen."""

import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


def _checked(path: Path | None) -> Path | None:
    if path is not None:
        from sarship.tables.writing import check_destination

        check_destination(path)
    return path


Out = Annotated[
    Path | None,
    typer.Option(help="Write a .csv or .parquet file, in place of printing.", callback=_checked),
]


def emit(table: "pd.DataFrame", out: Path | None, unprinted: tuple[str, ...] = ()) -> None:
    """`unprinted` columns are too wide for a screen, and go only into a file."""
    from sarship.tables.writing import write_table

    if out is None:
        print(as_text(table.drop(columns=list(unprinted))))
    else:
        write_table(table, out)
        log.info("Wrote %d rows to %s.", len(table), out)


def as_text(table: "pd.DataFrame") -> str:
    from sarship.tables.writing import ISO_UTC

    columns = []
    for name, values in table.items():
        kind = values.dtype.kind
        if kind == "f":
            cells = values.map(
                (
                    "{:g}"
                    if (values.dropna() % 1 == 0).all() and str(name).endswith("_m")
                    else "{:.3f}"
                ).format
            )
        else:
            cells = values.dt.strftime(ISO_UTC) if kind == "M" else values.astype(str)
        # Control characters in a ship's name must not reach the terminal.
        texts = [
            str(name),
            *(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", c) for c in cells.where(values.notna(), "")),
        ]
        width = max(map(len, texts))
        columns.append([t.rjust(width) if kind in "fiu" else t.ljust(width) for t in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
