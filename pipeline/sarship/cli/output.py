"""`--out`, and tables on the screen."""

import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sarship.cli.destinations import refuse_to_replace

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _out_option(formats: str, placed: bool) -> Any:
    def checked(path: Path | None) -> Path | None:
        if path is not None:
            from sarship.tables.writing import check_destination

            check_destination(path, placed)
            refuse_to_replace(path)
        return path

    return typer.Option(help=f"Write a {formats} file, in place of printing.", callback=checked)


Out = Annotated[Path | None, _out_option(".csv or .parquet", placed=False)]
PlacedOut = Annotated[Path | None, _out_option(".csv, .parquet or .geojson", placed=True)]


def emit(table: "pd.DataFrame", out: Path | None, unprinted: tuple[str, ...] = ()) -> None:
    """`unprinted` columns are too wide for a screen, and go only into a file."""
    from sarship.tables.writing import write_table

    if out is None:
        print(as_text(table.drop(columns=list(unprinted), errors="ignore")))
    else:
        write_table(table, out)
        log.info("Wrote %d rows to %s.", len(table), out)


def as_text(table: "pd.DataFrame") -> str:
    columns = []
    for name, values in table.items():
        kind = values.dtype.kind
        if kind == "f":
            cells = values.map(f"{{:.{_decimals(str(name))}f}}".format)
        else:
            cells = values.dt.strftime("%Y-%m-%dT%H:%M:%SZ") if kind == "M" else values.astype(str)
        # Control characters in a ship's name must not reach the terminal.
        texts = [str(name), *(CONTROL.sub(" ", cell) for cell in cells.where(values.notna(), ""))]
        width = max(map(len, texts))
        columns.append([t.rjust(width) if kind in "fiu" else t.ljust(width) for t in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _decimals(column: str) -> int:
    unit = column.rpartition("_")[2]
    return {"m": 0, "kn": 1, "deg": 1, "db": 1, "lat": 5, "lon": 5}.get(unit, 3)
