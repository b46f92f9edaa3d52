"""Types a batch's columns. What Polars cannot parse goes through the shared cell rules."""

from collections.abc import Callable
from typing import Any

import polars as pl

from sarship.ais.batch import Batch
from sarship.ais.providers import TYPE_COLUMNS
from sarship.ais.statistics import IngestStatistics
from sarship.mmsi import anonymous_mmsi
from sarship.ship_types import says_no_type, type_of_words
from sarship.tables.cells import parse_mmsi, parse_number

LAST_MESSAGE_TYPE = 27
MAX_UNKNOWN_TYPES = 100


def numbers(cells: pl.Series, stats: IngestStatistics, reason: str = "") -> pl.Series:
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        values = parse_remaining(cells, values, parse_number, stats, reason)
    return values.fill_nan(None)


def mmsis(batch: Batch, stats: IngestStatistics) -> pl.Series:
    if "mmsi" in batch.rows:
        cells = batch.rows["mmsi"]
        values = cells.cast(pl.Int64, strict=False)
        return parse_remaining(cells, values, parse_mmsi, stats, "unreadable MMSI")
    ids = batch.rows["ship_id"].cast(pl.String)
    within = ids.str.extract(batch.provider.mmsi_in_ship_id or "^()$").cast(pl.Int64, strict=False)
    return parse_remaining(ids, within, anonymous_mmsi, stats)


def points(cells: pl.Series) -> dict[str, pl.Series]:
    """`lat` and `lon` from GeoParquet's WKB or native points, or from WKT or WKB in a cell."""
    if isinstance(cells.dtype, pl.Struct):
        return {"lon": cells.struct.field("x"), "lat": cells.struct.field("y")}
    import shapely

    if cells.dtype == pl.String and cells.str.contains(r"\(").any():
        texts = cells.str.replace(r"^SRID=\d+;", "").to_numpy()
        shapes = shapely.from_wkt(texts, on_invalid="ignore")
    else:
        shapes = shapely.from_wkb(cells.to_numpy(), on_invalid="ignore")
    shapes[shapely.is_empty(shapes)] = None
    return {"lon": pl.Series(shapely.get_x(shapes)), "lat": pl.Series(shapely.get_y(shapes))}


def ship_types(batch: Batch, stats: IngestStatistics) -> tuple[pl.Series, pl.Series]:
    """The codes and the types in the columns that may hold either codes or words."""
    height = batch.rows.height
    codes, types = (pl.repeat(None, height, dtype=t, eager=True) for t in (pl.Float64, pl.String))
    for name in (name for name in TYPE_COLUMNS if name in batch.rows):
        cells = batch.rows[name].cast(pl.String)
        texts = cells.drop_nulls().unique()
        as_numbers = dict(zip(texts, numbers(texts, stats), strict=True))
        least = LAST_MESSAGE_TYPE + 1 if name == "type" else batch.provider.least_type_code
        as_codes = {text: n for text, n in as_numbers.items() if n is not None and n >= least}
        words = {text: type_of_words(text) for text, n in as_numbers.items() if n is None}
        if as_codes:
            codes = codes.fill_null(cells.replace_strict(as_codes, default=None))
        if words:
            own = cells.replace_strict(words, default=None, return_dtype=pl.String)
            types = types.fill_null(own)
        if unknown := [text for text, kind in words.items() if not kind and not says_no_type(text)]:
            _count_unknown(cells.filter(cells.is_in(unknown) & codes.is_null()), stats)
    return codes, types


def _count_unknown(words: pl.Series, stats: IngestStatistics) -> None:
    for word, count in sorted(words.str.head(40).value_counts().iter_rows()):
        if word in stats.unknown_types or len(stats.unknown_types) < MAX_UNKNOWN_TYPES:
            stats.unknown_types[word] = stats.unknown_types.get(word, 0) + count


def parse_remaining(
    cells: pl.Series,
    values: pl.Series,
    parse: Callable[[str], Any],
    stats: IngestStatistics,
    reason: str = "",
) -> pl.Series:
    """Fills the gaps in `values` from their cells. A cell that fails is the example of `reason`."""
    if cells.dtype != pl.String or values.null_count() == cells.null_count():
        return values
    parsed = {}
    for text in cells.filter(values.is_null()).drop_nulls().unique().sort():
        try:
            if text.strip():
                parsed[text] = parse(text.strip())
        except ValueError as error:
            if reason:
                stats.examples.setdefault(reason, f"{text[:40]!r} {error}")
    return values.fill_null(cells.replace_strict(parsed, default=None, return_dtype=values.dtype))
