"""Writes a result table as CSV or Parquet."""

from pathlib import Path

import pandas as pd

from sarship_models.errors import SarshipError

SUFFIXES = (".csv", ".parquet")
ISO_UTC = "%Y-%m-%dT%H:%M:%SZ"


def check_destination(path: Path) -> None:
    """Called before the work, so that none is lost to a mistyped name."""
    if path.suffix.lower() not in SUFFIXES:
        raise SarshipError(f"Cannot write {path}. End the name with {' or '.join(SUFFIXES)}.")
    if path.is_dir():
        raise SarshipError(f"{path} is a folder. Name a file.")


def as_csv(table: pd.DataFrame, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.copy()
    for column in table.select_dtypes(["object", "string"]):
        safe[column] = table[column].replace(r"^(\s*[=+@-]|[\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, header=header, date_format=ISO_UTC, lineterminator="\n")


def write_table(table: pd.DataFrame, path: Path) -> None:
    check_destination(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    if path.suffix.lower() == ".csv":
        partial.write_text(as_csv(table), encoding="utf-8", newline="")
    else:
        table.to_parquet(partial, index=False)
    partial.replace(path)
