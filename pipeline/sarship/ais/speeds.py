"""Finds the units of a batch's speeds and courses, by what its ships' positions show."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sarship.ais.providers import Provider
from sarship.ais.statistics import IngestStatistics
from sarship.globe import M_S_PER_KNOT, length, to_xyz
from sarship.mmsi import is_ship

TENTHS = "tenths of a knot"
KNOTS_PER_UNIT = {
    "knots": 1.0,
    TENTHS: 0.1,
    "hundredths of a knot": 0.01,
    "metres a second": 1 / M_S_PER_KNOT,
    "kilometres an hour": 1 / 1.852,
}
# A ship that turns covers less ground between two reports than its speed says.
RATIO_RANGE = (0.75, 1.25)
MIN_STEPS, MIN_SHIPS, MIN_SHIPS_TO_DROP = 3, 3, 5
STEP_S, STEP_KN = (50, 1200), (3, 50)
SAMPLE_ROWS = 10_000
NOT_AVAILABLE = [63.0, 102.0, 102.3, 360.0, 511.0, 1023.0]
c = pl.col


@dataclass
class SpeedUnits:
    """One file's. A batch whose ships show nothing is read as the batch before it was."""

    stats: IngestStatistics
    proven: str | None = None

    def in_knots(self, rows: pl.DataFrame, provider: Provider) -> pl.DataFrame:
        some = rows.filter(c("mmsi") % (rows.height // SAMPLE_ROWS + 1) == 0)
        some = some.filter(is_ship(c("mmsi")))
        self.proven = _proven_unit(_ratios(some)) or self.proven
        unit = self.proven or _likely_unit(some["sog_kn"], provider)
        if unit not in KNOTS_PER_UNIT:
            self._note("Its speeds contradict its positions, so they are not used")
            return rows.with_columns(sog_kn=pl.lit(None, pl.Float64))
        if unit != "knots":
            self._note(f"Its speeds are in {unit}, and were converted")
            rows = rows.with_columns((c("sog_kn") * KNOTS_PER_UNIT[unit]).round(2))
        if _are_whole(some["cog_deg"]) and _share_above(some["cog_deg"], 360) > 0.3:
            rows = rows.with_columns((c("cog_deg") / 10).round(1))
        return rows

    def _note(self, note: str) -> None:
        if note not in self.stats.notes:
            self.stats.notes.append(note)


def _ratios(rows: pl.DataFrame) -> pl.DataFrame:
    """Each moving ship's speed by its positions over the speed it reports, and its steps."""
    rows = rows.select("mmsi", "time", "lat", "lon", "sog_kn").drop_nulls().sort(pl.all())
    rows = rows.filter(c("lat").abs() <= 90, c("lon").abs() <= 360)
    rows = rows.filter(pl.struct("mmsi", c("time").dt.truncate("1m")).is_first_distinct())
    xyz = to_xyz(rows["lat"].to_numpy(), rows["lon"].to_numpy())
    steps = rows.select(
        "mmsi",
        seconds=pl.when(c("mmsi").diff() == 0).then(c("time").diff().dt.total_seconds()),
        metres=pl.Series(length(np.diff(xyz, axis=0, prepend=xyz[:1]))),
        reported=(c("sog_kn") + c("sog_kn").shift()) / 2,
        is_given=~c("sog_kn").is_in(NOT_AVAILABLE),
    )
    knots = c("metres") / c("seconds") / M_S_PER_KNOT
    steps = steps.filter(c("seconds").is_between(*STEP_S), knots.is_between(*STEP_KN), "is_given")
    return steps.group_by("mmsi").agg(ratio=(knots / c("reported")).median(), steps=pl.len())


def _proven_unit(ships: pl.DataFrame) -> str | None:
    """The unit that most ships bear out, or "none" if many ships bear out none."""
    if ships["steps"].sum() < MIN_STEPS:
        return None
    for unit, knots in KNOTS_PER_UNIT.items():
        agreeing = (ships["ratio"] / knots).is_between(*RATIO_RANGE).sum()
        # One faulty ship may well be out by a factor of two.
        needed = MIN_SHIPS if knots not in (1, 0.1, 0.01) else 1
        if agreeing >= needed and agreeing > ships.height / 2:
            return unit
    is_right = ships["ratio"].is_between(*RATIO_RANGE)
    return (
        "none" if ships.height >= MIN_SHIPS_TO_DROP and is_right.sum() <= ships.height / 5 else None
    )


def _likely_unit(speeds: pl.Series, provider: Provider) -> str:
    """With no evidence from the positions."""
    in_tenths = provider.whole_speeds_are_tenths or _share_above(speeds, 60) > 0.3
    return TENTHS if in_tenths and _are_whole(speeds) else "knots"


def _are_whole(values: pl.Series) -> bool:
    return bool((values % 1 == 0).all())


def _share_above(values: pl.Series, limit: float) -> float:
    """Among the values that are given, and not zero."""
    given = values.filter((values > 0) & ~values.is_in(NOT_AVAILABLE))
    return int((given > limit).sum()) / max(1, len(given))
