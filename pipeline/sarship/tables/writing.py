"""Writes a result table as CSV, Parquet or GeoJSON, whole or batch by batch."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from sarship.files.atomic import replacing
from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    import pandas as pd


def check_destination(path: Path, placed: bool = False) -> None:
    """Called before the work, so that none is lost to a mistyped name."""
    suffixes = [".csv", ".parquet", ".geojson"] if placed else [".csv", ".parquet"]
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
    with replacing(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            _write_parquet(chain([first], rest), first.schema, file)
        else:
            from sarship.tables.text import write_csv, write_geojson  # late: loads Polars

            write = write_csv if path.suffix.lower() == ".csv" else write_geojson
            write(chain([first], rest), file)


def _write_parquet(batches: Iterable[pa.Table], schema: pa.Schema, file: IO[bytes]) -> None:
    # A dictionary of measurements, or the range of some text, takes long and serves nobody.
    words = [field.name for field in schema if not pa.types.is_floating(field.type)]
    ranges = [field.name for field in schema if pa.types.is_primitive(field.type)]
    with pq.ParquetWriter(file, schema, use_dictionary=words, write_statistics=ranges) as writer:
        for batch in batches:
            writer.write_table(batch)
