"""Finds pairs of chips that were cut from the same image of the same ship.

Hashing the fingerprints proposes pairs in near-linear time, and the pixels confirm each.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from sarship.dataset.fingerprints import (
    KEYPOINTS,
    WINDOW_PX,
    log_window,
    textures,
    turned,
    turned_places,
)
from sarship.globe import to_xyz
from sarship_models.chip import Chip

HASH_TABLES, HASHED_BITS = 48, 22
BUCKET_NEIGHBOURS = 4  # so that a crowded bucket costs no more than a sparse one
MAX_DIFFERING_BITS = 24  # of 128
MAX_FAILURES = 3  # a chip whose closest candidates were no copies is not tried with the rest
MIN_OVERLAP_PX = 49
PROVING_CORRELATION = 0.88
# JPEG wipes out a dark sea's speckle. A weaker correlation will do if the pixels agree closely.
MIN_CORRELATION, MAX_UNEXPLAINED_SHARE = 0.65, 0.025
MAX_SHIFT_PX = 24
# Two chips with different MMSIs that lie further apart show neighbours, each in its own chip.
MAX_SHIFT_BETWEEN_SHIPS_PX = 3
SAME_PLACE_M, SAME_PASS_S = 40, 60


def pixel_pairs(
    prints: np.ndarray, chip_at: Callable[[int], Chip], mmsis: Sequence[str], is_new: np.ndarray
) -> list[tuple[int, int]]:
    """Enough pairs of rows to connect each new chip to its near-copies. No MMSI is a blank."""
    keypoints = prints.ravel()
    one, other = _similar_keypoints(keypoints["code"], is_new.repeat(KEYPOINTS))
    shifts = turned_places(keypoints[one]) - turned_places(keypoints[other])
    rows, names = np.c_[one, other] // KEYPOINTS, np.asarray(mmsis)
    differ = (names[rows] != "").all(axis=1) & (names[rows[:, 0]] != names[rows[:, 1]])
    near = np.abs(shifts).max(axis=1) <= np.where(differ, MAX_SHIFT_BETWEEN_SHIPS_PX, MAX_SHIFT_PX)

    @lru_cache(4096)
    def layers(row: int) -> np.ndarray:
        window = log_window(chip_at(row))
        return np.stack([np.exp(window), textures(window[None])[1][0]])

    groups, failures, pairs = DisjointSet(np.unique(rows).tolist()), Counter[int](), []
    turns = keypoints["orientation"][np.c_[one, other]]
    for i, (a, b) in zip(np.flatnonzero(near), rows[near].tolist(), strict=True):
        if max(failures[a], failures[b]) >= MAX_FAILURES or groups.connected(a, b):
            continue
        if _same_image(turned(layers(a), turns[i, 0]), turned(layers(b), turns[i, 1]), shifts[i]):
            groups.merge(a, b)
            pairs.append((a, b))
        else:
            failures.update((a, b))
    return pairs


def position_pairs(chips: pd.DataFrame, mmsis: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of rows at one place and time, such as a ship in the GRD and the SLC of one pass."""
    table = chips[["lat", "lon", "time"]].reset_index(drop=True).assign(mmsi=list(mmsis)).dropna()
    # A bare date or a position rounded to 1 km fits many ships.
    is_rounded = (table[["lat", "lon"]].round(2) == table[["lat", "lon"]]).all(axis=1)
    table = table[(table["time"] != table["time"].dt.floor("D")) & ~is_rounded]
    if table.empty:
        return []
    seconds = (table["time"] - table["time"].min()).dt.total_seconds().to_numpy()
    xyz = to_xyz(table["lat"].to_numpy(), table["lon"].to_numpy())
    points = np.c_[xyz / SAME_PLACE_M, seconds / SAME_PASS_S]
    distances, nearest = KDTree(points).query(points, BUCKET_NEIGHBOURS + 1, distance_upper_bound=1)
    groups = DisjointSet(range(len(table)))
    for row, place in np.argwhere(np.isfinite(distances) & (nearest != np.c_[: len(table)])):
        groups.merge(int(row), int(nearest[row, place]))
    names, rows = table["mmsi"].to_numpy(), table.index.to_numpy()
    # A place that several MMSIs share is a raft of boats, or the scene's centre.
    return [
        (int(rows[min(group)]), int(rows[member]))
        for group in groups.subsets()
        if len(group) > 1 and len(set(names[list(group)]) - {""}) < 2
        for member in group
    ]


def _same_image(one: np.ndarray, other: np.ndarray, shift: np.ndarray) -> bool:
    """Each is (amplitude and texture, rows, cols), and `one` would be `other` moved by `shift`."""
    a = one[:, *(slice(max(step, 0), WINDOW_PX + min(step, 0)) for step in shift)]
    b = other[:, *(slice(max(-step, 0), WINDOW_PX + min(-step, 0)) for step in shift)]
    both = ~np.isnan(a[0] + b[0])
    if np.count_nonzero(both) < MIN_OVERLAP_PX:
        return False
    x, y = a[1][both], b[1][both]
    correlation = x @ y / np.sqrt((x @ x) * (y @ y) + 1e-12)
    if not MIN_CORRELATION < correlation < PROVING_CORRELATION:
        return bool(correlation >= PROVING_CORRELATION)
    x, y = a[0][both], b[0][both]
    return min(_unexplained_share(x, y), _unexplained_share(y, x)) < MAX_UNEXPLAINED_SHARE


def _unexplained_share(source: np.ndarray, target: np.ndarray) -> float:
    """Of the target's variance, once the source has its histogram: any gain, gamma or clipping."""
    return float(np.mean((np.sort(target) - target[np.argsort(source)]) ** 2) / target.var())


def _similar_keypoints(codes: np.ndarray, is_new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of keypoints of different chips whose codes differ little, the closest first."""
    present = np.flatnonzero(codes.any(axis=1))
    words = [np.ascontiguousarray(codes[present, word]) for word in range(2)]
    is_new = is_new[present]
    found = [np.zeros(0, dtype=int)]
    for one, other in _sharing_a_bucket(words):
        wanted = is_new[one] | is_new[other]
        one, other = one[wanted], other[wanted]
        differing = sum(np.bitwise_count(word[one] ^ word[other]) for word in words)
        close = differing <= MAX_DIFFERING_BITS
        found.append(present[one[close]] * len(codes) + present[other[close]])
    one, other = np.divmod(np.unique(np.concatenate(found)), max(len(codes), 1))
    apart = np.flatnonzero(one // KEYPOINTS != other // KEYPOINTS)
    differing = np.bitwise_count(codes[one[apart]] ^ codes[other[apart]]).sum(axis=1)
    order = apart[np.argsort(differing, kind="stable")]
    return one[order], other[order]


def _sharing_a_bucket(words: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Locality-sensitive hashing: each table buckets the codes by some of their bits."""
    random, count = np.random.RandomState(0), len(words[0])
    index_bits, indices = np.uint64(count.bit_length()), np.arange(count, dtype=np.uint64)
    for table in range(HASH_TABLES):
        mask = np.uint64(sum(1 << int(bit) for bit in random.permutation(64)[:HASHED_BITS]))
        # Sorting one number that holds both the bucket and the index beats an argsort.
        buckets = (words[table % 2] & mask) * np.uint64(0x9E3779B97F4A7C15) >> index_bits
        ordered = np.sort(buckets << index_bits | indices)
        buckets = ordered >> index_bits
        order = (ordered ^ buckets << index_bits).astype(int)
        for step in range(1, BUCKET_NEIGHBOURS + 1):
            same = np.flatnonzero(buckets[step:] == buckets[:-step])
            yield order[same], order[same + step]
