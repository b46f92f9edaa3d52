"""Writes a result table as CSV, Parquet or GeoJSON, whole or batch by batch."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    import pandas as pd


def check_destination(path: Path, placed: bool = False) -> None:
    """Called before the work, so that none is lost to a mistyped name."""
    suffixes = [".csv", ".parquet", *[".geojson"] * placed]
    if path.suffix.lower() not in suffixes:
        raise SarshipError(f"Cannot write {path}. End the name with {' or '.join(suffixes)}.")
    if path.is_dir():
        raise SarshipError(f"{path} is a folder. Name a file.")


def write_table(table: "pd.DataFrame", path: Path) -> None:
    write_batches([pa.Table.from_pandas(table, preserve_index=False)], path)


def write_batches(batches: Iterable[pa.Table], path: Path) -> None:
    """There must be one batch at least. Until the last is written, `path` keeps what it held."""
    rest = iter(batches)
    first = next(rest)
    check_destination(path, placed={"lat", "lon"} <= set(first.column_names))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            if path.suffix.lower() == ".parquet":
                # Trying a dictionary on measurements takes most of the time, and saves nothing.
                words = [f.name for f in first.schema if not pa.types.is_floating(f.type)]
                with pq.ParquetWriter(file, first.schema, use_dictionary=words) as writer:
                    for batch in chain([first], rest):
                        writer.write_table(batch)
            else:
                from sarship.tables.text import write_csv, write_geojson  # late: loads Polars

                write = write_csv if path.suffix.lower() == ".csv" else write_geojson
                write(chain([first], rest), file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
