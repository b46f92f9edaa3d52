"""From a batch of any source's rows to ships' positions, and to what the rows say of each ship."""

from dataclasses import replace
from typing import Any

import polars as pl
import polars.selectors as cs

from sarship.ais import values
from sarship.ais.batch import Batch
from sarship.ais.providers import NOT_NUMBERS, USUAL_NAMES
from sarship.ais.speeds import SpeedUnits
from sarship.ais.statistics import (
    KEPT,
    NO_POSITION,
    NOT_A_SHIP,
    OTHER_MESSAGE,
    STATIC_ONLY,
    IngestStatistics,
)
from sarship.ais.times import TIME, TimeParser
from sarship.mmsi import is_ship
from sarship.ship_types import TYPE_OF_CODE

MOTION = ("mmsi", "time", "lat", "lon", "sog_kn", "cog_deg", "heading_deg")
STATIC = ("length_m", "width_m", "ship_type", "ship_type_code", "name")
SCHEMA: dict[str, Any] = {
    "mmsi": pl.Int64,
    "time": TIME,
    **dict.fromkeys([*MOTION[2:], *STATIC[:2]], pl.Float64),
    "ship_type": pl.String,
    "ship_type_code": pl.Int16,
    "name": pl.String,
    "coarse": pl.Boolean,
}
LONG_RANGE_MESSAGE = 27
FIXED_STATION_MESSAGES = [4.0, 21.0]
# Some hold a place, such as a weather station's or an aircraft's, but none reports a ship's motion.
OTHER_MESSAGES = [6.0, 8.0, 9.0, 11.0, 17.0, 22.0, 23.0, 25.0, 26.0]
NEGATIVE_COURSE_WRAP = 409.6  # NOAA stored tenths of a degree in 12 signed bits
NOT_SHIPS = [
    "base station",
    "aton",
    "sar airborne",
    "search and rescue transponder",
    "man overboard device",
    "emergency pirb",
]
c = pl.col


class Cleaner:
    """Cleans one file's batches, and counts every row in `stats`."""

    def __init__(self, stats: IngestStatistics) -> None:
        self.stats, self.times, self.speeds = stats, TimeParser(stats), SpeedUnits(stats)

    def clean(self, batch: Batch) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Ships' rows, with `kept` set on those that are positions, and other stations' positions.

        Both are in `SCHEMA`.
        """
        rows = self._typed(batch)
        if batch.provider.has_message_units:
            rows = _from_message_units(rows)
        self._note_projected(rows)
        rows = _within_range(self.speeds.in_knots(rows, batch.provider))
        # Receivers with no fix report 0, 0.
        nowhere = c("lat").is_null() | c("lon").is_null() | ((c("lat") == 0) & (c("lon") == 0))
        is_mmsi = c("mmsi").is_between(1, 999_999_999) | is_ship(c("mmsi"))
        reasons = {
            "unreadable MMSI": ~is_mmsi.fill_null(False),
            OTHER_MESSAGE: c("message").is_in(OTHER_MESSAGES).fill_null(False),
            NOT_A_SHIP: ~is_ship(c("mmsi"))
            | c("other_station")
            | c("message").is_in(FIXED_STATION_MESSAGES).fill_null(False),
            STATIC_ONLY: c("placeless") & pl.any_horizontal(c(STATIC).is_not_null()),
            NO_POSITION: nowhere,
            "unreadable time": c("bad_time"),
            KEPT: pl.lit(True),
        }
        reason = rows.select(
            pl.coalesce(pl.when(test).then(i) for i, test in enumerate(reasons.values()))
        ).to_series()
        for index, count in reason.value_counts().iter_rows():
            self.stats.count(list(reasons)[index], count)
        is_ship_row = reason > list(reasons).index(NOT_A_SHIP)
        stations = rows.filter(reason == list(reasons).index(NOT_A_SHIP))
        stations = stations.filter(~nowhere, ~c("airborne")).select(*SCHEMA).drop_nulls("time")
        return rows.select(*SCHEMA, kept=reason == len(reasons) - 1).filter(is_ship_row), stations

    def _typed(self, batch: Batch) -> pl.DataFrame:
        raw = batch.rows.with_columns(
            (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String)
        )
        if "point" in raw:
            raw = raw.with_columns(**values.points(raw["point"]))
        batch = replace(batch, rows=raw)
        blank = pl.repeat(None, raw.height, dtype=pl.String, eager=True)
        numbers = {
            name: values.numbers(
                raw[name], self.stats, NO_POSITION if name in ("lat", "lon") else ""
            )
            if name in raw
            else blank.cast(pl.Float64)
            for name in USUAL_NAMES
            if name not in NOT_NUMBERS
        }
        times = self.times.of_rows(raw, batch.provider.day_first)
        codes, types = values.ship_types(batch, self.stats)
        station = raw.get_column("station", default=blank)
        others = [k for k in station.drop_nulls().unique() if k.strip().lower() in NOT_SHIPS]
        airborne = [kind for kind in others if "airborne" in kind.lower()]
        is_anonymous = "ship_id" in raw and not batch.provider.mmsi_in_ship_id
        name = raw.get_column("name", default=raw["ship_id"] if is_anonymous else blank)
        return pl.DataFrame(numbers).with_columns(
            mmsi=values.mmsis(batch, self.stats),
            time=blank.cast(TIME) if times is None else times,
            # Only a log, or a table with no such column, may simply have no time.
            bad_time=False if times is None or batch.is_log else times.is_null(),
            ship_type=types,
            code_as_type=codes,
            name=name.cast(pl.String),
            other_station=station.is_in(others).fill_null(False),
            airborne=station.is_in(airborne).fill_null(False),
        )

    def _note_projected(self, rows: pl.DataFrame) -> None:
        beyond = rows.select("lat", "lon").filter((c("lat").abs() > 91) | (c("lon").abs() > 361))
        if beyond.height > rows.height / 2:
            self.stats.examples.setdefault(
                NO_POSITION,
                f"{beyond.row(0)} is no latitude and longitude. Give them in degrees of WGS 84",
            )


def _from_message_units(rows: pl.DataFrame) -> pl.DataFrame:
    is_raw = ((c("lat").abs() > 91) | (c("lon").abs() > 181)) & (c("lat") % 1 == 0)
    is_coarse = c("message").eq_missing(LONG_RANGE_MESSAGE)
    per_degree = pl.when(is_raw).then(pl.when(is_coarse).then(600).otherwise(600_000)).otherwise(1)
    tenths = pl.when(is_raw & ~is_coarse).then(10).otherwise(1)
    return rows.with_columns(
        (c("lat", "lon") / per_degree).round(7), c("sog_kn", "cog_deg") / tenths
    )


def _within_range(rows: pl.DataFrame) -> pl.DataFrame:
    """AIS's codes for "not available" lie beyond the range of each value."""
    coarse = c("message").eq_missing(LONG_RANGE_MESSAGE)
    course = (
        pl.when(c("cog_deg") < 0)
        .then((c("cog_deg") + NEGATIVE_COURSE_WRAP).round(1))
        .otherwise("cog_deg")
    )
    code = pl.coalesce(_within(c(name), 1, 1025) for name in ("type_code", "code_as_type"))
    code = code.cast(pl.Int16)
    longitude = _within(c("lon"), -180, 360).replace(181, None)
    return rows.with_columns(
        coarse=coarse,
        lat=_within(c("lat"), -90, 90),
        lon=pl.when(longitude > 180).then((longitude - 360).round(7)).otherwise(longitude),
        sog_kn=pl.when(~coarse | (c("sog_kn") < 63)).then(_within(c("sog_kn"), 0, 102.25)),
        cog_deg=_within(course, 0, 359.999),
        heading_deg=_within(c("heading_deg"), 0, 359.999),
        length_m=_size("length_m", "to_bow", "to_stern", 1021),
        width_m=_size("width_m", "to_port", "to_starboard", 125),
        ship_type_code=code,
        ship_type=pl.coalesce(code.replace_strict(TYPE_OF_CODE, default=None), "ship_type"),
        name=c("name").str.strip_chars(" @").replace("", None),
        placeless=c("lat").is_null() & c("lon").is_null(),
    )


def _within(values: pl.Expr, low: float, high: float) -> pl.Expr:
    return pl.when(values.is_between(low, high)).then(values)


def _size(whole: str, one: str, other: str, most_m: float) -> pl.Expr:
    return pl.coalesce(_within(c(whole), 0.1, most_m), _within(c(one) + c(other), 0.1, most_m))
