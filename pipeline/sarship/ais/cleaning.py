"""From a batch of any source's rows to ships' positions, and to what the rows say of each ship."""

from typing import Any

import polars as pl

from sarship.ais.columns import NAMES, NOT_NUMBERS, TYPE_OF_CODE
from sarship.ais.statistics import KEPT
from sarship.ais.values import TIME, Parser
from sarship.mmsi import SHIP_MMSIS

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


def clean(raw: pl.DataFrame, parser: Parser) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Ships' rows, with `kept` set on those that are positions, and other stations' positions.

    Both are in `SCHEMA`. Every row is counted.
    """
    coarse = c("message").eq_missing(LONG_RANGE_MESSAGE)
    course = (
        pl.when(c("cog_deg") < 0)
        .then((c("cog_deg") + NEGATIVE_COURSE_WRAP).round(1))
        .otherwise("cog_deg")
    )
    code = pl.coalesce(_within(c("type_code"), 1, 1025), _within(c("code_as_type"), 1, 1025)).cast(
        pl.Int16
    )
    longitude = _within(c("lon"), -180, 360).replace(181, None)
    rows = _typed(raw, parser).with_columns(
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
    # Receivers with no fix report 0, 0.
    nowhere = c("lat").is_null() | c("lon").is_null() | ((c("lat") == 0) & (c("lon") == 0))
    reasons = {
        "unreadable MMSI": ~c("mmsi").is_between(1, 999_999_999).fill_null(False),
        "not a ship": ~c("mmsi").is_between(*SHIP_MMSIS)
        | c("other_station")
        | c("message").is_in(FIXED_STATION_MESSAGES).fill_null(False),
        "size or type only": c("placeless") & pl.any_horizontal(c(STATIC).is_not_null()),
        "no position": nowhere,
        "unreadable time": c("bad_time"),
        KEPT: pl.lit(True),
    }
    reason = rows.select(
        pl.coalesce(pl.when(test).then(i) for i, test in enumerate(reasons.values()))
    ).to_series()
    for index, count in reason.value_counts().iter_rows():
        parser.stats.count(list(reasons)[index], count)
    stations = rows.filter(reason == list(reasons).index("not a ship")).filter(
        ~nowhere, ~c("airborne")
    )
    ships = rows.select(*SCHEMA, kept=reason == len(reasons) - 1).filter(reason >= 2)
    return ships, stations.select(*SCHEMA).drop_nulls("time")


def _typed(raw: pl.DataFrame, parser: Parser) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        cells = (
            raw[name] if name in raw else pl.repeat(None, raw.height, dtype=pl.String, eager=True)
        )
        return (
            cells.cast(pl.String)
            if isinstance(cells.dtype, pl.Categorical | pl.Enum | pl.Null)
            else cells
        )

    time = column("time" if "time" in raw else "date")
    if "date" in raw and time.dtype in (pl.String, pl.Time):
        text = time.cast(pl.String)
        time = (raw["date"].cast(pl.String) + " " + text).zip_with(
            text.str.contains(r"^\d\d?:"), text
        )
    times, station = parser.times(time, danish="station" in raw), column("station")
    absent = pl.repeat(None, raw.height, dtype=pl.Float64, eager=True)
    others = [kind for kind in station.drop_nulls().unique() if kind.strip().lower() in NOT_SHIPS]
    types = column("ship_type")
    kinds = types.drop_nulls().unique()
    codes = types.replace_strict(
        kinds, parser.numbers(kinds), default=None, return_dtype=pl.Float64
    )
    return pl.DataFrame(
        {
            name: parser.numbers(column(name), "no position" if name in ("lat", "lon") else "")
            if name in raw
            else absent
            for name in NAMES
            if name not in NOT_NUMBERS
        }
        | {
            "mmsi": parser.mmsis(column("mmsi")),
            "time": times,
            # Only a log, or a table with no such column, may simply have no time.
            "bad_time": times.is_null() & (time.name in raw and not time.dtype.is_temporal()),
            "ship_type": parser.words(types),
            "code_as_type": codes,
            "name": column("name").cast(pl.String),
            "other_station": station.is_in(others).fill_null(False),
            "airborne": station.is_in([k for k in others if "airborne" in k.lower()]).fill_null(
                False
            ),
        }
    )


def _within(values: pl.Expr, low: float, high: float) -> pl.Expr:
    return pl.when(values.is_between(low, high)).then(values)


def _size(whole: str, one: str, other: str, most_m: float) -> pl.Expr:
    return pl.coalesce(_within(c(whole), 0.1, most_m), _within(c(one) + c(other), 0.1, most_m))
