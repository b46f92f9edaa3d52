"""Reads a user's table of detections."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.tables.cells import day_comes_first, is_bare_date, parse_number, parse_time
from sarship.tables.reading import file_as_text, read_table
from sarship_models.errors import SarshipError

REQUIRED = ("detection_id", "time", "lat", "lon", "flight_heading_deg", "incidence_deg")
RANGES = {
    "lat": (-90, 90),
    "lon": (-180, 360),
    "flight_heading_deg": (-360, 360),
    "incidence_deg": (5, 85),
    "slant_range_m": (100_000, 3_000_000),
    "length_m": (0, 5000),
}
ALIASES = {
    "id": "detection_id",
    "latitude": "lat",
    "longitude": "lon",
    "timestamp": "time",
    "length": "length_m",
}


def read_detections(path: Path) -> pd.DataFrame:
    table = read_table(
        file_as_text(path), str(path), [*REQUIRED, *RANGES, "scene"], ["lat"], ALIASES
    )
    if missing := [column for column in REQUIRED if column not in table.columns]:
        raise SarshipError(f"{path} lacks the column(s) {', '.join(missing)}. Add them.")
    day_first = day_comes_first(row.text("time") for row in table.rows)
    parsers: dict[str, Callable[[str], object]] = {"time": partial(parse_time, day_first=day_first)}
    parsers |= {column: partial(_parse_within, column) for column in RANGES}
    rows = []
    for row in table.rows:
        row.check_width()
        if blank := [column for column in ("time", "lat", "lon") if not row.text(column)]:
            raise SarshipError(f"{row.where} has no {blank[0]}. Fill it in, or remove the row.")
        rows.append(
            {column: row.value(column, parsers.get(column, str)) for column in table.columns}
        )
    kinds = {"detection_id": "str", "time": "datetime64[us, UTC]"} | dict.fromkeys(
        RANGES, "float64"
    )
    kinds |= {"scene": "str"} if "scene" in table.columns else {}
    has_only_a_date = [is_bare_date(row.text("time")) for row in table.rows]
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds).assign(date_only=has_only_a_date)


def _parse_within(column: str, text: str) -> float:
    if column == "slant_range_m":  # hundreds of kilometres, so the comma in 865,000 groups digits
        text = re.sub(r"^(\d{3})[,'](?=\d{3}\b)", r"\1", text)
    value, (low, high) = parse_number(text), RANGES[column]
    if not (low <= value <= high or (column == "slant_range_m" and value == 0)):
        raise ValueError(f"is not between {low:,} and {high:,}. Check its units")
    return value
