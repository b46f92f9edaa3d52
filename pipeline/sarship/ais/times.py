"""A batch's times. What Polars cannot parse goes through the shared cell rules."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import polars as pl

from sarship.ais.statistics import IngestStatistics
from sarship.ais.values import parse_remaining
from sarship.tables.cells import (
    DAY_AND_MONTH,
    date_in_name,
    day_comes_first,
    is_bare_date,
    parse_time,
)
from sarship_models.errors import SarshipError

TIME = pl.Datetime("us", "UTC")
COMMON_FORMATS = (
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%Y-%m-%d %H:%M:%S%.f%:z",
    "%Y-%m-%d %H:%M:%S%.f +0000 UTC",
    "%Y-%m-%d %H:%M:%S%.f UTC",
    "%Y-%m-%d %H:%M:%S%.f GMT",
    "%Y%m%d_%H%M%S",
)
DATED_FORMATS = {
    True: ("%d/%m/%Y %H:%M:%S", "%d/%m/%Y %I:%M:%S %p"),
    False: ("%m/%d/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"),
    None: (),
}
# Digits of a Unix time, and the microseconds in its unit.
EPOCHS = {10: 1e6, 13: 1e3, 16: 1, 19: 1e-3}
EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)  # %Y takes 24 for the year 24


@dataclass
class TimeParser:
    """One file's parser, which remembers whether its dates put the day first."""

    stats: IngestStatistics
    day_first: bool | None = None

    def of_rows(self, rows: pl.DataFrame, usually_day_first: bool | None) -> pl.Series | None:
        """None if the rows have no column of times."""
        columns = [rows[name] for name in ("time", "other_time", "date") if name in rows]
        if not columns:
            return None
        if len(columns) > 1 and not isinstance(columns[0].dtype, pl.Datetime):
            texts = [_with_date(each.cast(pl.String), rows) for each in columns]
            # A bare number under 64 is the second of the minute, which every AIS position has.
            whole = [pl.when(~text.str.contains(r"^\d\d?(\.0*)?$")).then(text) for text in texts]
            columns = [pl.select(pl.coalesce(*whole, texts[0])).to_series()]
        return self._parse(columns[0], usually_day_first)

    def _parse(self, cells: pl.Series, usually_day_first: bool | None) -> pl.Series:
        if isinstance(cells.dtype, pl.Datetime):
            return cells.cast(TIME)
        cells = cells.cast(pl.String)
        texts = cells.drop_nulls().unique()
        if self.day_first is None:
            self._settle_order(texts, usually_day_first)
        values = _unix_times(texts)
        for form in (*DATED_FORMATS[self.day_first], *COMMON_FORMATS):
            if values.has_nulls():
                time = pl.first().str.to_datetime(
                    form, time_unit="us", time_zone="UTC", strict=False
                )
                sound = texts.to_frame().select(pl.when(time > EARLIEST).then(time))
                values = values.fill_null(sound.to_series())
        parse = partial(_parse_time_of_report, day_first=self.day_first)
        values = parse_remaining(texts, values, parse, self.stats, "unreadable time")
        return cells.replace_strict(texts, values, default=None, return_dtype=TIME)

    def _settle_order(self, texts: pl.Series, usually_day_first: bool | None) -> None:
        dates = texts.str.extract(r"^\s*(\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4})")
        dates = dates.drop_nulls().unique().sort()
        unclear = [d for d in dates if (f := DAY_AND_MONTH.match(d)) and int(f[1]) != int(f[2])]
        orders = day_comes_first(dates), usually_day_first, self._order_by_name(unclear)
        self.day_first = next((order for order in orders if order is not None), None)
        # One such date among others that are clear is a bad line, and not the file's habit.
        if self.day_first is None and unclear and texts.str.contains(r"^\s*\d{4}").mean() < 0.5:  # type: ignore[operator]
            raise SarshipError(
                f"{self.stats.file}: {unclear[0]!r} could have the day or the month first. Write "
                "the dates as 2024-04-03, or put the first of them in the file's name in that form."
            )

    def _order_by_name(self, dates: list[str]) -> bool | None:
        if not (named := date_in_name(self.stats.file)):
            return None
        pairs = {(int(f[1]), int(f[2])) for f in map(DAY_AND_MONTH.match, dates) if f}
        day_first, month_first = (named[2], named[1]) in pairs, (named[1], named[2]) in pairs
        return day_first if day_first != month_first else None


def _with_date(texts: pl.Series, rows: pl.DataFrame) -> pl.Series:
    if "date" not in rows:
        return texts
    dated = rows["date"].cast(pl.String) + " " + texts
    return dated.zip_with(texts.str.contains(r"^\d\d?:"), texts)


def _unix_times(texts: pl.Series) -> pl.Series:
    digits = texts.str.extract(r"^(\d+)(?:\.\d+)?$").str.len_bytes()
    unit_us = digits.replace_strict(EPOCHS, default=None, return_dtype=pl.Float64)
    return (texts.cast(pl.Float64, strict=False) * unit_us).round().cast(pl.Int64).cast(TIME)


def _parse_time_of_report(text: str, day_first: bool | None) -> datetime:
    time = parse_time(text, day_first)
    if is_bare_date(text):
        raise ValueError("has no time of day. Write it as 2024-04-03T10:30:00Z")
    return time
