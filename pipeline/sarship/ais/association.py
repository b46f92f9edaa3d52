"""Gives each detection its status. `dark` is an accusation, so whatever casts doubt on it wins."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.spatial import KDTree

from sarship.ais import clock
from sarship.ais.coverage import SURROUNDINGS_M
from sarship.ais.gaps import gaps_in
from sarship.ais.ledger import Ledger, read_ledger
from sarship.ais.matching import ADDED, match_pass, unmatched
from sarship.ais.spool import positions, ships, with_static
from sarship.ais.stations import match_stations, with_placeholder
from sarship.globe import to_xyz

WINDOW = pd.Timedelta(minutes=45)
ONE_PASS = pd.Timedelta(minutes=5)
UNEXPLAINED = ["dark", "no_coverage"]
DATE_ONLY = (
    "The detection has a date and no time of day, so AIS cannot be matched to it. "
    "Write its time as 2024-04-03T10:30:00Z."
)


def match_to_spools(detections: pd.DataFrame, spools: Sequence[Path]) -> pd.DataFrame:
    """`detections` with the columns of `ADDED`. Each pass, and each `scene`, is matched alone."""
    ledgers, known = {spool: read_ledger(spool) for spool in spools}, ships(spools)
    date_only = detections.get("date_only", pd.Series(False, detections.index)).astype(bool)
    usable = detections[~date_only].dropna(subset=["time", "lat", "lon"])
    results = [unmatched(detections.drop(usable.index))]
    results[0].loc[date_only.index[date_only], "status_reason"] = DATE_ONLY
    results += [_match(each, ledgers, known) for each in _passes(usable)]
    table = detections.drop(columns=[*ADDED, "date_only"], errors="ignore").join(pd.concat(results))
    for gap in gaps_in(ledgers):
        doubtful = table["status"].isin(UNEXPLAINED) & ~date_only & gap.holds(table)
        table.loc[doubtful, ["status", "status_reason"]] = ["no_coverage", gap.reason]
    return table


def _passes(detections: pd.DataFrame) -> list[pd.DataFrame]:
    detections = detections.sort_values("time", kind="stable")
    time = detections["time"]
    after_gap = (time.diff() > ONE_PASS).cumsum()
    # Detections that come without a pause are cut too: a ship may be seen again later.
    stretch = (time - time.groupby(after_gap).transform("min")) // (2 * ONE_PASS)
    scene = detections.get("scene", pd.Series("", detections.index))
    return [each for _, each in detections.groupby([after_gap, stretch, scene], dropna=False)]


def _match(
    detections: pd.DataFrame, ledgers: dict[Path, Ledger], known: pl.DataFrame
) -> pd.DataFrame:
    near = _reports_near(detections, ledgers, "positions", WINDOW, 1.5 * SURROUNDINGS_M)
    reports = with_static(near, known).to_pandas()
    result = match_pass(detections, reports)
    if len(left := detections[result["status"].isin(UNEXPLAINED)]):
        stations = _reports_near(left, ledgers, "stations", WINDOW, SURROUNDINGS_M).to_pandas()
        explained = match_stations(left, pd.concat([stations, with_placeholder(reports)]))
        result.loc[explained.index] = explained
    if not result["status"].isin(UNEXPLAINED).any():
        return result
    lineup = clock.line_up(detections, reports, result)
    if lineup.is_convincing:
        return result
    moving = _reports_near(
        detections, ledgers, "positions", clock.MAX_OFFSET, clock.REACH_M, clock.thinned
    )
    if reason := clock.why_not_lined_up(detections, moving.to_pandas(), lineup):
        # A ship that lies still is matched rightly by any clock. A moving one fits by chance.
        doubtful = (result["status"] != "matched") | result["mmsi"].isin(lineup.moving_mmsis)
        result[doubtful] = unmatched(result[doubtful]).assign(status_reason=reason)
    return result


def _reports_near(
    detections: pd.DataFrame,
    ledgers: dict[Path, Ledger],
    kind: str,
    within: pd.Timedelta,
    reach_m: float,
    select: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda reports: reports,
) -> pl.DataFrame:
    start, stop = detections["time"].min() - within, detections["time"].max() + within
    timely = [
        spool
        for spool, ledger in ledgers.items()
        if kind == "stations"
        or (ledger.first and ledger.last and ledger.first <= stop and ledger.last >= start)
    ]
    lat, lon, reach_deg = detections["lat"], detections["lon"], reach_m / 111_000
    rows = positions(timely, kind).filter(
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
