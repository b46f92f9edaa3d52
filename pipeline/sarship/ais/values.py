"""Types a batch's columns. What Polars cannot parse goes through the shared cell rules."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import polars as pl

from sarship.ais.columns import type_of_word
from sarship.ais.statistics import IngestStatistics
from sarship.tables.cells import (
    DAY_AND_MONTH,
    day_comes_first,
    is_bare_date,
    parse_mmsi,
    parse_number,
    parse_time,
)
from sarship_models.errors import SarshipError

TIME = pl.Datetime("us", "UTC")
COMMON_TIME_FORMATS = (
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y%m%d_%H%M%S",
)


def _parse_time_of_report(text: str, day_first: bool | None) -> datetime:
    time = parse_time(text, day_first)
    if is_bare_date(text):
        raise ValueError("has no time of day. Write it as 2024-04-03T10:30:00Z")
    return time


@dataclass
class Parser:
    """One file's parser, which remembers whether its dates put the day first."""

    stats: IngestStatistics
    day_first: bool | None = None

    def numbers(self, cells: pl.Series, reason: str = "") -> pl.Series:
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            values = self._remaining(cells, values, parse_number, reason)
        return values.fill_nan(None)

    def mmsis(self, cells: pl.Series) -> pl.Series:
        values = cells.cast(pl.Int64, strict=False)
        return self._remaining(cells, values, parse_mmsi, "unreadable MMSI")

    def words(self, cells: pl.Series) -> pl.Series:
        types = {word: type_of_word(str(word)) for word in cells.drop_nulls().unique()}
        return cells.replace_strict(types, default=None, return_dtype=pl.String)

    def times(self, cells: pl.Series, danish: bool) -> pl.Series:
        if cells.dtype.is_temporal():
            return cells.cast(TIME)
        cells = cells.cast(pl.String)
        texts = cells.drop_nulls().unique()
        if self.day_first is None:
            self._settle_order(texts, danish)
        dated = {True: ["%d/%m/%Y %H:%M:%S"], False: ["%m/%d/%Y %H:%M:%S"], None: []}[
            self.day_first
        ]
        forms = [
            pl.first().str.to_datetime(f, time_unit="us", time_zone="UTC", strict=False)
            for f in (*COMMON_TIME_FORMATS, *dated)
        ]
        # %Y takes 24 for the year 24.
        quick = (
            texts.to_frame()
            .select(
                pl.when((time := pl.coalesce(forms)) > datetime(1990, 1, 1, tzinfo=UTC)).then(time)
            )
            .to_series()
        )
        parse = partial(_parse_time_of_report, day_first=self.day_first)
        values = self._remaining(texts, quick, parse, "unreadable time")
        return cells.replace_strict(texts, values, default=None, return_dtype=TIME)

    def _settle_order(self, texts: pl.Series, danish: bool) -> None:
        dates = (
            texts.str.extract(r"^\s*(\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4})").drop_nulls().unique().sort()
        )
        proven = day_comes_first(dates)
        self.day_first = True if danish and proven is None else proven
        unclear = [d for d in dates if (f := DAY_AND_MONTH.match(d)) and int(f[1]) != int(f[2])]
        # One such date among others that are clear is a bad line, and not the file's habit.
        if self.day_first is None and unclear and texts.str.contains(r"^\s*\d{4}").mean() < 0.5:  # type: ignore[operator]
            raise SarshipError(
                f"{self.stats.file}: {unclear[0]!r} could have the day or the month first. "
                "Write the dates as 2024-04-03."
            )

    def _remaining(
        self, cells: pl.Series, values: pl.Series, parse: Callable[[str], Any], reason: str = ""
    ) -> pl.Series:
        if cells.dtype != pl.String or values.null_count() == cells.null_count():
            return values
        parsed = {}
        for text in cells.filter(values.is_null()).drop_nulls().unique().sort():
            try:
                if text.strip():
                    parsed[text] = parse(text.strip())
            except ValueError as error:
                if reason:
                    self.stats.examples.setdefault(reason, f"{text[:40]!r} {error}")
        return values.fill_null(
            cells.replace_strict(parsed, default=None, return_dtype=values.dtype)
        )
