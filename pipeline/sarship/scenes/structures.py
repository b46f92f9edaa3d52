"""Fixed structures at sea: those on a list, those that stand in even rows, and those seen again."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sarship.ais.detections import parse_within
from sarship.globe import to_xyz
from sarship.tables.reading import file_content, read_table
from sarship_models.errors import SarshipError

SAME_PLACE_M = 60
FIXED_DATES = 3
# A tall structure is imaged nearer to the radar than it stands.
LISTED_M = 150
ALIASES = {
    "latitude": "lat",
    "longitude": "lon",
    "long": "lon",
    "lng": "lon",
    "y": "lat",
    "x": "lon",
}
# Turbines stand this far apart, and each within this much of where its row would put it.
SPACING_M = (300, 2500)
SLACK_M, SLACK_SHARE = 30, 0.08
NEIGHBOURS = 6
MIN_SHARE_IN_ROWS = 0.4
# Ships may anchor in rows too. No turbine is as long and as slender as this.
HULL_M, HULL_SLENDERNESS = 150, 3
LISTED = "It is on a list of structures."
SEEN_AGAIN = f"Something without AIS stood here on {FIXED_DATES} dates."
IN_ROWS = "It stands in evenly spaced rows, as in a wind farm."


def read_structures(paths: Sequence[Path]) -> np.ndarray:
    """Their places, as Earth-centred vectors."""
    places = [place for path in paths for place in structures_in(path, str(path))]
    return to_xyz(*np.reshape(places, (-1, 2)).T)


def structures_in(path: Path, name: str) -> list[tuple[float, float]]:
    table = read_table(file_content(path), name, ["lat", "lon"], ["lat"], ALIASES)
    places = []
    for row in table.rows:
        row.check_width()
        lat, lon = (row.value(c, partial(parse_within, c)) for c in ("lat", "lon"))
        if lat is None or lon is None:
            raise SarshipError(f"{row.where} has no position. Give a point's `lat` and `lon`.")
        places.append((lat, lon))
    return places


def fixed_reasons(detections: pd.DataFrame, others: pd.DataFrame, listed: np.ndarray) -> pd.Series:
    """Why each detection is taken for a structure, or missing. `others` are of other passes.

    A ship that AIS explains does not count, so that a berth in use is no structure.
    """
    own = detections[detections["status"] != "matched"]
    xyz = _places(own)
    tests = {
        LISTED: np.isfinite(KDTree(listed).query(xyz, distance_upper_bound=LISTED_M)[0]),
        SEEN_AGAIN: _seen_again(xyz, pd.concat([own, others]).query("status != 'matched'")),
        IN_ROWS: _in_rows_by_pass(own, xyz) & ~has_a_hull(own),
    }
    reasons = pd.Series(np.select(list(tests.values()), list(tests), ""), own.index, "str")
    return reasons[reasons != ""].reindex(detections.index)


def has_a_hull(detections: pd.DataFrame) -> np.ndarray:
    """A width that is not known counts for slender."""
    length_m, width_m = detections.reindex(columns=["length_m", "width_m"]).to_numpy(float).T
    return (length_m >= HULL_M) & ~(length_m < HULL_SLENDERNESS * width_m)


def in_rows(xyz: np.ndarray) -> np.ndarray:
    """The places that are one of four evenly spaced in a line, among others that are too.

    A few ships line up by chance. A whole neighbourhood does not.
    """
    tree = KDTree(xyz)
    apart_m, near = tree.query(xyz, NEIGHBOURS + 1, distance_upper_bound=SPACING_M[1])
    first, which = np.nonzero(np.isfinite(apart_m) & (apart_m >= SPACING_M[0]))
    row, slack_m = [first, near[first, which]], SLACK_M + SLACK_SHARE * apart_m[first, which]
    for steps in (1, 2):
        miss_m, following = tree.query(xyz[row[-1]] + (xyz[row[-1]] - xyz[row[0]]) / steps)
        fits = miss_m < slack_m
        row, slack_m = [each[fits] for each in (*row, following)], slack_m[fits]
    # One more than there are places, for the neighbours that were not found.
    is_member = np.bincount(np.concatenate(row), minlength=len(xyz) + 1) > 0
    return is_member[:-1] & (is_member[near].mean(axis=1) > MIN_SHARE_IN_ROWS)


def _in_rows_by_pass(detections: pd.DataFrame, xyz: np.ndarray) -> np.ndarray:
    """A moving ship on several passes would make a row too."""
    scene = detections.get("scene", pd.Series("", detections.index))
    passes = detections.groupby([detections["time"].dt.floor("D"), scene], dropna=False)
    flagged = np.zeros(len(xyz), dtype=bool)
    for rows in passes.indices.values():
        flagged[rows] = in_rows(xyz[rows]) if len(rows) > 3 else False
    return flagged


def _seen_again(xyz: np.ndarray, every: pd.DataFrame) -> np.ndarray:
    every = every.dropna(subset="time")
    near = KDTree(_places(every)).query_ball_point(xyz, SAME_PLACE_M)
    days = pd.factorize(every["time"].dt.floor("D"))[0]
    return np.array(
        [len(rows) >= FIXED_DATES and len(set(days[rows])) >= FIXED_DATES for rows in near],
        dtype=bool,
    )


def _places(detections: pd.DataFrame) -> np.ndarray:
    return to_xyz(detections["lat"].to_numpy(float), detections["lon"].to_numpy(float))
