"""Which dark detections are ships, how sure each finding is, and why.

The confidence ranks the findings. It is no probability, since no real dark ships are labelled.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sarship.ais.coverage import WITHIN_M
from sarship.globe import to_xyz
from sarship.scenes.land import SHORE_M

NOT_SHIPS = ["ghost", "fixed", "duplicate", "on_land"]
UNKNOWN_SCORE = 0.8
LEAST_SCORE = 0.1
SMALL_M = 30
BESIDE_STRUCTURE_M = 2000
MIN_WITNESSES = 3


def with_dark_ships(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `dark_ship`, `dark_confidence` and `dark_reason`."""
    is_dark = (table["status"] == "dark") & ~table.filter(NOT_SHIPS).any(axis=1)
    dark = table[is_dark]
    score, length_m, shore_m = (
        dark.reindex(columns=["score", "length_m", "shore_distance_m"]).to_numpy(float).T
    )
    witnesses = _count_near(dark, table[table["status"] == "matched"], WITHIN_M, same_pass=True)
    structures = _count_near(dark, table[table["fixed"]], BESIDE_STRUCTURE_M, same_pass=False)
    # Each doubt, what it leaves of the confidence, and where it applies.
    doubts = (
        (
            "Few ships near it match their AIS, so the feed may be thin.",
            0.7,
            witnesses < MIN_WITNESSES,
        ),
        ("It is near the shore, among rocks, piers and buoys.", 0.5, shore_m <= SHORE_M),
        ("It is small enough to be a buoy, or a boat that needs no AIS.", 0.6, length_m < SMALL_M),
        ("It is near a fixed structure, and may be another.", 0.5, structures > 0),
    )
    confidence = np.nan_to_num(score, nan=UNKNOWN_SCORE).clip(LEAST_SCORE)
    reasons = [
        ("" if np.isnan(each) else f"The detector is {min(each, 0.99):.0%} sure of a ship. ")
        + f"No AIS track fits it. Ships matched within {WITHIN_M // 1000} km: {count}."
        for each, count in zip(score, witnesses, strict=True)
    ]
    for sentence, factor, applies in doubts:
        confidence = confidence * np.where(applies, factor, 1)
        reasons = [f"{r} {sentence}" if a else r for r, a in zip(reasons, applies, strict=True)]
    return table.assign(
        dark_ship=is_dark,
        dark_confidence=pd.Series(confidence.round(3), dark.index, float),
        dark_reason=pd.Series(reasons, dark.index, "str"),
    )


def surest_first(table: pd.DataFrame) -> pd.DataFrame:
    """The dark ships, and then the other rows in their order."""
    return table.sort_values("dark_confidence", ascending=False, kind="stable", ignore_index=True)


def _count_near(
    own: pd.DataFrame, others: pd.DataFrame, reach_m: float, same_pass: bool
) -> np.ndarray:
    def points(table: pd.DataFrame) -> np.ndarray:
        xyz = to_xyz(table["lat"].to_numpy(float), table["lon"].to_numpy(float))
        seconds = (table["time"] - own["time"].min()).dt.total_seconds().fillna(0).to_numpy()
        # With 10 m for each second, another pass is out of reach.
        return np.c_[xyz, 10 * seconds * same_pass]

    return np.asarray(
        KDTree(points(others)).query_ball_point(points(own), reach_m, return_length=True)
    )
