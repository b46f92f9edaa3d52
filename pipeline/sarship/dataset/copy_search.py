"""Searches a project's chips for near-copies. A chip is fingerprinted and compared only once."""

from itertools import batched

import numpy as np
import pandas as pd

from sarship.dataset.fingerprints import KEYPOINT, KEYPOINTS, fingerprints
from sarship.dataset.identity import has_mmsi
from sarship.dataset.near_copies import pixel_pairs, position_pairs
from sarship.files.atomic import replacing
from sarship.files.cache import Cache
from sarship.layout import Project
from sarship.store.chips import chip_reader, read_chips

CHIPS_AT_ONCE = 32


def linked_chips(chips: pd.DataFrame, project: Project) -> list[tuple[str, str]]:
    """Pairs of pixel hashes that connect each group of near-copies."""
    mmsis = chips["ship"].where(has_mmsi(chips), "")
    hashes = chips["pixel_hash"].to_numpy(str)
    cache = Cache(project.state / "fingerprints", "match")
    file = cache.path("index") / "index.npz"
    # Whether two chips are copies depends on their MMSIs too.
    keys = (chips["pixel_hash"] + mmsis).to_numpy("S")
    prints, links = np.zeros((len(chips), KEYPOINTS), KEYPOINT), np.zeros((0, 2), str)
    is_new = np.ones(len(chips), dtype=bool)
    if file.exists():
        with np.load(file) as known:
            places = pd.Index(known["keys"].astype(str)).get_indexer(keys.astype(str))
            is_new, links = places < 0, known["links"]
            prints[~is_new] = known["prints"][places[~is_new]]
    if is_new.any():
        new = np.flatnonzero(is_new)
        new = new[np.argsort(chips["shard"].to_numpy()[new], kind="stable")]
        stream = read_chips(project.store, chips.iloc[new])
        batches = batched(stream, CHIPS_AT_ONCE)
        prints[new] = np.concatenate([fingerprints(batch) for batch in batches])
        pairs = pixel_pairs(prints, chip_reader(project.store, chips), mmsis.tolist(), is_new)
        links = np.concatenate([links, _named(pairs, hashes)])
        with replacing(file) as partial, partial.open("wb") as out:
            np.savez(out, keys=keys, prints=prints, links=links)
    cache.prune()
    by_place = _named(position_pairs(chips, mmsis.tolist()), hashes)
    return [(one, other) for one, other in [*links.tolist(), *by_place.tolist()]]


def _named(pairs: list[tuple[int, int]], hashes: np.ndarray) -> np.ndarray:
    return hashes[np.array(pairs, dtype=int).reshape(-1, 2)]
