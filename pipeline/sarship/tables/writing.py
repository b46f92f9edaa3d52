"""Writes a result table as CSV, Parquet or GeoJSON, whole or batch by batch."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.parquet as pq

from sarship_models.errors import SarshipError

if TYPE_CHECKING:
    import pandas as pd

ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"


def check_destination(path: Path, placed: bool = False) -> None:
    """Called before the work, so that none is lost to a mistyped name."""
    suffixes = [".csv", ".parquet", *[".geojson"] * placed]
    if path.suffix.lower() not in suffixes:
        raise SarshipError(f"Cannot write {path}. End the name with {' or '.join(suffixes)}.")
    if path.is_dir():
        raise SarshipError(f"{path} is a folder. Name a file.")


def as_csv(table: "pd.DataFrame", header: bool = True) -> str:
    return _as_text(pl.from_pandas(table)).write_csv(include_header=header)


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
                frames = map(pl.DataFrame, chain([first], rest))
                (_write_csv if path.suffix.lower() == ".csv" else _write_geojson)(frames, file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = cs.string().str.replace(r"^(\s*[=+@-]|[\t\r])", "'${1}").replace("", None)
    return frame.with_columns(text, cs.datetime().dt.strftime(ISO_UTC))


def _write_csv(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        _as_text(frame).write_csv(file, include_header=index == 0)


def _write_geojson(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    feature = pl.struct(
        type=pl.lit("Feature"),
        geometry=pl.when(pl.all_horizontal(pl.col("lat", "lon").is_not_null())).then(point),
        properties=pl.struct(pl.all()),
    )
    file.write(b'{"type":"FeatureCollection","features":[')
    separator = "\n"
    for frame in frames:
        if frame.height:
            frame = frame.with_columns(cs.datetime().dt.strftime(ISO_UTC))
            features = frame.select(feature.struct.json_encode().str.join(",\n")).item()
            file.write((separator + features).encode())
            separator = ",\n"
    file.write(b"\n]}\n")
