"""Detections that are no ship, and ships that are not what they say."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sarship.globe import dot, length, to_xyz
from sarship.scenes.dark_ships import with_dark_ships
from sarship.scenes.hulls import MAX_LENGTH_M
from sarship.scenes.land import ON_LAND_M
from sarship.scenes.structures import SAME_PLACE_M, fixed_reasons

GHOST_FAINTER_DB = 10
GHOST_SLACK_M = (250, 120)  # along the flight, and across
CROWD_M = 150
SAME_PASS_S = 60
LENGTH_SLACK_M = 60
LENGTH_RATIO = 2
UNLIKELY_TYPE = 0.05


def ghosts(xyz: np.ndarray, peak_db: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Faint copies of a bright target, at one of its `offsets` ahead of it or behind it."""
    flagged = np.zeros(len(xyz), dtype=bool)
    source, choice = np.nonzero(np.isfinite(offsets[..., 0]))
    tree = KDTree(xyz)
    for offset in (offsets[source, choice], -offsets[source, choice]):
        spots = xyz[source] + offset
        pairs = KDTree(spots).sparse_distance_matrix(tree, GHOST_SLACK_M[0], output_type="ndarray")
        spot, near = pairs["i"], pairs["j"]
        miss = xyz[near] - spots[spot]
        along_m = dot(miss, offset[spot]) / length(offset[spot])
        across_m = np.sqrt(np.maximum(pairs["v"] ** 2 - along_m**2, 0))
        is_there = np.hypot(along_m / GHOST_SLACK_M[0], across_m / GHOST_SLACK_M[1]) <= 1
        flagged[near[is_there & (peak_db[near] < peak_db[source[spot]] - GHOST_FAINTER_DB)]] = True
    return flagged


def duplicates(detections: pd.DataFrame) -> np.ndarray:
    """What another scene of the same pass also shows. The best view of each ship is not flagged.

    Two products show a ship in one place. Two slices may each show a part of it.
    """
    order = detections.assign(unexplained=detections["status"] != "matched").reset_index(drop=True)
    order = order.dropna(subset="time").sort_values(["unexplained", "pixel_m", "scene"])
    flagged = np.zeros(len(detections), dtype=bool)
    xyz = to_xyz(order["lat"].to_numpy(float), order["lon"].to_numpy(float))
    seconds = (order["time"] - order["time"].min()).dt.total_seconds().to_numpy()
    points = np.c_[xyz / MAX_LENGTH_M, seconds / SAME_PASS_S]
    better, worse = KDTree(points).query_pairs(1, p=np.inf, output_type="ndarray").T
    scene, mmsi = pd.factorize(order["scene"])[0], order["mmsi"].to_numpy(float, na_value=np.nan)
    reach_m = np.fmax(order["length_m"].to_numpy(float) / 2, order["pixel_m"].to_numpy(float))
    apart_m = length(xyz[better] - xyz[worse])
    is_near = apart_m <= SAME_PLACE_M + reach_m[better] + reach_m[worse]
    both_named = ~np.isnan(mmsi[better] + mmsi[worse])
    same = np.where(both_named, mmsi[better] == mmsi[worse], is_near)
    pairs = np.flatnonzero(same & (scene[better] != scene[worse]))
    # A ship explains one detection in each other scene, and not its neighbour too.
    taken = set[tuple[int, int]]()
    for pair in pairs[np.argsort(apart_m[pairs], kind="stable")]:
        one, other = better[pair], worse[pair]
        if taken.isdisjoint(views := [(one, scene[other]), (other, scene[one])]):
            taken.update(views)
            flagged[order.index[other]] = True
    return flagged


def with_structures(
    matched: pd.DataFrame, others: pd.DataFrame, listed: np.ndarray
) -> pd.DataFrame:
    reasons = fixed_reasons(matched, others, listed)
    return matched.assign(fixed=reasons.notna(), fixed_reason=reasons)


def with_flags(matched: pd.DataFrame, others: pd.DataFrame, listed: np.ndarray) -> pd.DataFrame:
    """Settles `ghost` and `on_land`, and adds the other flags. `listed` are known structures."""
    unexplained = matched["status"] != "matched"
    table = with_structures(matched, others, listed).assign(
        ghost=matched["ghost"] & unexplained,
        on_land=matched["on_land"] & unexplained,
        duplicate=duplicates(matched),
    )
    lengths = table[["length_m", "ais_length_m"]]
    short, long = lengths.min(axis=1, skipna=False), lengths.max(axis=1, skipna=False)
    return with_dark_ships(table).assign(
        length_mismatch=(long - short > LENGTH_SLACK_M + 2 * table["pixel_m"])
        & (long > LENGTH_RATIO * short),
        doubtful_match=~unexplained & _is_crowded(table) & ~_fits_closely(table),
    )


def _is_crowded(table: pd.DataFrame) -> np.ndarray:
    """At berth, or with another detection alongside. The AIS may then be a neighbour's."""
    xyz = to_xyz(table["lat"].to_numpy(float), table["lon"].to_numpy(float))
    points = np.c_[xyz, 2 * CROWD_M * pd.factorize(table["scene"])[0]]
    nearest_m = KDTree(points).query(points, 2, distance_upper_bound=CROWD_M)[0][:, 1]
    return np.isfinite(nearest_m) | (table["shore_distance_m"] <= -ON_LAND_M).to_numpy()


def _fits_closely(table: pd.DataFrame) -> pd.Series:
    length_m = table["ais_length_m"]
    agrees = (table["length_m"] - length_m).abs() <= 0.3 * length_m + 2 * table["pixel_m"]
    return agrees & (table["distance_m"] <= SAME_PLACE_M + length_m / 2)


def type_mismatch(broadcast: pd.Series, from_image: pd.DataFrame) -> pd.Series:
    """Where the image alone makes the broadcast class very unlikely, and is of a familiar kind."""
    probabilities = [
        row.get(f"p_{name}", np.nan)
        for name, row in zip(broadcast, from_image.to_dict("records"), strict=True)
    ]
    is_familiar = ~from_image["unfamiliar"].fillna(True).astype(bool)
    return is_familiar & (pd.Series(probabilities, broadcast.index, float) < UNLIKELY_TYPE)
