"""Gives each detection its status. `dark` is an accusation, so whatever casts doubt on it wins."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial import KDTree

from sarship.ais import clock
from sarship.ais.coverage import SURROUNDINGS_M
from sarship.ais.gaps import gaps_in
from sarship.ais.matching import ADDED, match_pass, unmatched
from sarship.ais.partitions import positions, ships, with_static
from sarship.ais.stations import match_stations, with_placeholder
from sarship.ais.statistics import IngestStatistics, read_statistics
from sarship.globe import to_xyz

WINDOW = pd.Timedelta(minutes=45)
ONE_PASS = pd.Timedelta(minutes=5)
MAX_OFFSET = clock.MAX_OFFSET.to_pytimedelta()
UNEXPLAINED = ["dark", "no_coverage"]
AllStats = dict[Path, IngestStatistics]  # by partition
DATE_ONLY = (
    "The detection has a date and no time of day, so AIS cannot be matched to it. "
    "Write its time as 2024-04-03T10:30:00Z."
)


def match_to_partitions(detections: pd.DataFrame, partitions: Sequence[Path]) -> pd.DataFrame:
    """`detections` with the columns of `ADDED`."""
    all_stats = {partition: read_statistics(partition) for partition in partitions}
    return with_gaps(match_passes(detections, all_stats, ships(partitions)), all_stats)


def match_passes(
    detections: pd.DataFrame, all_stats: AllStats, known: pl.DataFrame
) -> pd.DataFrame:
    """Each pass, and each `scene`, is matched alone. `known` has the ships' sizes and types."""
    date_only = detections.get("date_only", pd.Series(False, detections.index)).astype(bool)
    usable = detections[~date_only].dropna(subset=["time", "lat", "lon"])
    results = [unmatched(detections.drop(usable.index))]
    results[0].loc[date_only.index[date_only], "status_reason"] = DATE_ONLY
    results += [_match(each, all_stats, known) for each in _passes(usable)]
    return detections.drop(columns=[*ADDED, "date_only"], errors="ignore").join(pd.concat(results))


def with_gaps(matched: pd.DataFrame, all_stats: AllStats) -> pd.DataFrame:
    """Nothing is dark in the time and area of a damaged file."""
    table, has_time = matched.copy(), matched["status_reason"] != DATE_ONLY
    for gap in gaps_in(all_stats):
        inside = table["status"].isin(UNEXPLAINED) & has_time & gap.holds(table)
        table.loc[inside, ["status", "status_reason"]] = ["no_coverage", gap.reason]
    return table


def timely(
    all_stats: AllStats, first: datetime, last: datetime, within: timedelta = MAX_OFFSET
) -> AllStats:
    """The partitions with reports near this span of time: by default, all that can matter."""
    start, stop = first - within, last + within
    return {
        partition: stats
        for partition, stats in all_stats.items()
        if stats.first and stats.last and stats.first <= stop and stats.last >= start
    }


def ship_reports(detections: pd.DataFrame, all_stats: AllStats) -> pl.DataFrame:
    """The ships' reports that the detections are matched to."""
    return _reports_near(detections, all_stats, "positions", WINDOW, 1.5 * SURROUNDINGS_M)


def _passes(detections: pd.DataFrame) -> list[pd.DataFrame]:
    detections = detections.sort_values("time", kind="stable")
    time = detections["time"]
    after_gap = (time.diff() > ONE_PASS).cumsum()
    # Detections that come without a pause are cut too: a ship may be seen again later.
    stretch = (time - time.groupby(after_gap).transform("min")) // (2 * ONE_PASS)
    scene = detections.get("scene", pd.Series("", detections.index))
    return [each for _, each in detections.groupby([after_gap, stretch, scene], dropna=False)]


def _match(detections: pd.DataFrame, all_stats: AllStats, known: pl.DataFrame) -> pd.DataFrame:
    reports = with_static(ship_reports(detections, all_stats), known).to_pandas()
    result = match_pass(detections, reports)
    if len(left := detections[result["status"].isin(UNEXPLAINED)]):
        stations = _reports_near(left, all_stats, "stations", WINDOW, SURROUNDINGS_M).to_pandas()
        explained = match_stations(left, pd.concat([stations, with_placeholder(reports)]))
        result.loc[explained.index] = explained
    if not result["status"].isin(UNEXPLAINED).any():
        return result
    lineup = clock.line_up(detections, reports, result)
    if lineup.is_convincing:
        return result
    moving = _reports_near(
        detections, all_stats, "positions", clock.MAX_OFFSET, clock.REACH_M, clock.thinned
    )
    if reason := clock.why_not_lined_up(detections, moving.to_pandas(), lineup):
        # A ship that lies still is matched rightly by any clock. A moving one fits by chance.
        doubtful = (result["status"] != "matched") | result["mmsi"].isin(lineup.moving_mmsis)
        result[doubtful] = unmatched(result[doubtful]).assign(status_reason=reason)
    return result


def _reports_near(
    detections: pd.DataFrame,
    all_stats: AllStats,
    kind: str,
    within: pd.Timedelta,
    reach_m: float,
    select: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda reports: reports,
) -> pl.DataFrame:
    start, stop = detections["time"].min() - within, detections["time"].max() + within
    lat, lon, reach_deg = detections["lat"], detections["lon"], reach_m / 111_000
    rows = positions(list(timely(all_stats, start, stop, timedelta())), kind).filter(
        pl.col("time").is_between(start, stop),
        pl.col("lat").is_between(lat.min() - reach_deg, lat.max() + reach_deg),
    )
    found = select(rows).collect(engine="streaming")
    tree = KDTree(to_xyz(lat.to_numpy(), lon.to_numpy()))
    places = to_xyz(found["lat"].to_numpy(), found["lon"].to_numpy())
    return found.filter(np.isfinite(tree.query(places, distance_upper_bound=reach_m)[0]))


def status_reasons(table: pd.DataFrame) -> list[str]:
    """A sentence for each cause that kept detections from being called dark."""
    counts = table["status_reason"].value_counts()
    return [
        f"{n} detection{'s' if n > 1 else ''} cannot be judged. {why}" for why, n in counts.items()
    ]
