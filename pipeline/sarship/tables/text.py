"""Tables as CSV and GeoJSON."""

from collections.abc import Iterable
from typing import IO, TYPE_CHECKING

import polars as pl
import polars.selectors as cs
import pyarrow as pa

if TYPE_CHECKING:
    import pandas as pd

ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"


def as_csv(table: "pd.DataFrame", header: bool = True) -> str:
    return _as_text(pl.from_pandas(table)).write_csv(include_header=header)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = cs.string().str.replace(r"^(\s*[=+@-]|[\t\r])", "'${1}").replace("", None)
    return frame.with_columns(text, cs.datetime().dt.strftime(ISO_UTC))


def write_csv(batches: Iterable[pa.Table], file: IO[bytes]) -> None:
    for index, frame in enumerate(map(pl.DataFrame, batches)):
        _as_text(frame).write_csv(file, include_header=index == 0)


def write_geojson(batches: Iterable[pa.Table], file: IO[bytes]) -> None:
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    feature = pl.struct(
        type=pl.lit("Feature"),
        geometry=pl.when(pl.all_horizontal(pl.col("lat", "lon").is_not_null())).then(point),
        properties=pl.struct(pl.all()),
    )
    file.write(b'{"type":"FeatureCollection","features":[')
    separator = "\n"
    for frame in map(pl.DataFrame, batches):
        if frame.height:
            frame = frame.with_columns(cs.datetime().dt.strftime(ISO_UTC))
            features = frame.select(feature.struct.json_encode().str.join(",\n")).item()
            file.write((separator + features).encode())
            separator = ",\n"
    file.write(b"\n]}\n")
