"""The time and area of AIS files that are damaged. Their lost ships would pass for dark."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl

from sarship.ais.partitions import positions
from sarship.ais.statistics import KEPT, IngestStatistics
from sarship.tables.cells import date_in_name

MAX_LOST_SHARE = 0.2
LOST = ("unreadable line", "unreadable time", "unreadable MMSI")
DAY = pd.Timedelta(days=1)
MARGIN_DEG = 1.0


@dataclass(frozen=True)
class Gap:
    """A time or an area that is unknown has no bounds."""

    reason: str
    span: tuple[pd.Timestamp, pd.Timestamp] | None
    lat: tuple[float, float] | None
    lon: tuple[float, float] | None

    def holds(self, detections: pd.DataFrame) -> pd.Series:
        inside = pd.Series(True, detections.index)
        columns = detections["time"], detections["lat"], (detections["lon"] + 180) % 360 - 180
        for values, bounds in zip(columns, (self.span, self.lat, self.lon), strict=True):
            if bounds:
                inside &= values.between(*bounds)
        return inside


def gaps_in(all_stats: dict[Path, IngestStatistics]) -> list[Gap]:
    # The inbox stores a second delivery of one name as name~hash.
    redelivered = {
        re.sub(r"~[0-9a-f]{8}", "", each.file) for each in all_stats.values() if not damage_in(each)
    }
    gaps = []
    for partition, stats in all_stats.items():
        if not (damage := damage_in(stats)) or stats.file in redelivered:
            continue
        span = _span(stats)
        if stats.is_ais or span:
            reason = f"AIS for this time and place may be missing: {damage}"
            gaps.append(Gap(reason, span, _range(partition, "lat"), _range(partition, "lon")))
    return gaps


def damage_in(stats: IngestStatistics) -> str:
    lost = stats.timeless + sum(stats.rows.get(reason, 0) for reason in LOST)
    if not stats.error and lost > max(
        1, MAX_LOST_SHARE * (lost + stats.rows.get(KEPT, 0) - stats.timeless)
    ):
        return f"{lost:,} rows of {stats.file} are unreadable or have no time. Mend or remove it."
    return stats.error


def _span(stats: IngestStatistics) -> tuple[pd.Timestamp, pd.Timestamp] | None:
    """What was read, and the day or month in the file's name, or else as much again each way."""
    read = [pd.Timestamp(time) for time in (stats.first, stats.last) if time]
    date = date_in_name(stats.file)
    start = date and pd.to_datetime(
        f"{date[0]}-{date[1]}-{date[2] or 1}", utc=True, errors="coerce"
    )
    if date and isinstance(start, pd.Timestamp):
        times = [*read, start, start + (DAY if date[2] else pd.DateOffset(months=1))]
        return min(times), max(times)
    if not read:
        return None
    margin = max(DAY, read[1] - read[0])
    return read[0] - margin, read[1] + margin


def _range(partition: Path, column: str) -> tuple[float, float] | None:
    ends = positions([partition]).select(low=pl.min(column), high=pl.max(column))
    low, high = ends.collect(engine="streaming").row(0)
    return None if low is None else (low - MARGIN_DEG, high + MARGIN_DEG)
