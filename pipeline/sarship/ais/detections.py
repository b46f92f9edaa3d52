"""Reads a table of detections: sarship's own, or another detector's."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from sarship.sentinel1 import middle_time
from sarship.tables.cells import day_comes_first, is_bare_date, parse_number, parse_time
from sarship.tables.reading import Row, file_content, read_table
from sarship_models.errors import SarshipError

RANGES = {
    "lat": (-90, 90),
    "lon": (-180, 360),
    "flight_heading_deg": (-360, 360),
    "incidence_deg": (5, 85),
    "slant_range_m": (100_000, 3_000_000),
    "length_m": (0, 5000),
}
KINDS = {"detection_id": "str", "time": "datetime64[us, UTC]"} | dict.fromkeys(RANGES, "float64")
# Each provider's names of our columns. A `heading` is always the ship's, and never the flight's.
PROVIDERS = {
    "xView3, Skylight": {
        "detect_id": "detection_id",
        "detect_lat": "lat",
        "detect_lon": "lon",
        "vessel_length_m": "length_m",
        "scene_id": "scene",
    },
    "Global Fishing Watch": {"detect_timestamp": "time", "timestamp": "time"},
    "SNAP": {
        "ShipDetections": "detection_id",
        **dict.fromkeys(("Detected_lat:Double", "Detected_lat"), "lat"),
        **dict.fromkeys(("Detected_lon:Double", "Detected_lon"), "lon"),
        **dict.fromkeys(("Detected_length:Double", "Detected_length"), "length_m"),
    },
    "SUMO": {
        "target_number": "detection_id",
        "inc_ang": "incidence_deg",
        **dict.fromkeys(("detecttime", "timestampStart", "TimeStart"), "time"),
        "image_name": "scene",
    },
    "usual": {
        "id": "detection_id",
        "latitude": "lat",
        **dict.fromkeys(("longitude", "long", "lng"), "lon"),
        **dict.fromkeys(("time_utc", "datetime", "acquisition_time"), "time"),
        "length": "length_m",
        "incidence_angle": "incidence_deg",
        **dict.fromkeys(("product", "product_id", "product_name"), "scene"),
    },
    # Last, since other tables have pixels under these names.
    "KSAT": {"Y": "lat", "X": "lon", "ProductStartTime": "time"},
}
ALIASES = {alias: column for names in PROVIDERS.values() for alias, column in names.items()}


def read_detections(path: Path, given_time: datetime | None = None, name: str = "") -> pd.DataFrame:
    """A detection with no time gets `given_time`, or else the time in a product's name."""
    table = read_table(file_content(path), name or str(path), [*KINDS, "scene"], ["lat"], ALIASES)
    if "lon" not in table.columns:
        raise SarshipError(f"{name or path} lacks the column lon. Add it.")
    day_first = day_comes_first(row.text("time") for row in table.rows)
    parsers: dict[str, Callable[[str], object]] = {"time": partial(parse_time, day_first=day_first)}
    parsers |= {column: partial(parse_within, column) for column in RANGES}
    rows, date_only = [], []
    for number, row in enumerate(table.rows, 1):
        row.check_width()
        if blank := [column for column in ("lat", "lon") if not row.text(column)]:
            raise SarshipError(f"{row.where} has no {blank[0]}. Fill it in, or remove the row.")
        cells = {column: row.value(column, parsers.get(column, str)) for column in table.columns}
        if not (has_time := row.text("time") and not is_bare_date(row.text("time"))):
            other_time = given_time or _time_in_names(row, path)
            cells["time"], has_time = other_time or cells.get("time"), bool(other_time)
        if not cells["time"]:
            raise SarshipError(
                f"{row.where} has no time. Give it with --time, in a column `time`, or as a "
                "Sentinel-1 product's name in a column `scene` or in the file's name."
            )
        rows.append(cells | {"detection_id": cells.get("detection_id") or str(number)})
        date_only.append(not has_time)
    kinds = KINDS | ({"scene": "str"} if "scene" in table.columns else {})
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds).assign(date_only=date_only)


def _time_in_names(row: Row, path: Path) -> datetime | None:
    """SNAP keeps its table in a folder that is named after the product."""
    names = row.text("scene"), row.text("detection_id"), *path.resolve().parts[:-4:-1]
    return next(filter(None, map(middle_time, names)), None)


def parse_within(column: str, text: str) -> float:
    if column == "slant_range_m":  # hundreds of kilometres, so the comma in 865,000 groups digits
        text = re.sub(r"^(\d{3})[,'](?=\d{3}\b)", r"\1", text)
    value, (low, high) = parse_number(text), RANGES[column]
    if not (low <= value <= high or (column == "slant_range_m" and value == 0)):
        raise ValueError(f"is not between {low:,} and {high:,}. Check its units")
    return value
