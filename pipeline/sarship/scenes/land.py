"""Where there is land: OpenStreetMap's coastline, in cells of about 460 m."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy import ndimage

from sarship.scenes.scene import Scene

# The coastline leaves out lagoons, rivers and docks, which ships use up to about this far inland.
INLAND_M = 5000
SHORE_M = 500
ON_LAND_M = -250  # the coastline is not surer than this
PROBE_M = 250


def is_land(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    inside = (
        np.clip(values, -most, most).ravel() for values, most in ((lon, 179.9999), (lat, 89.9999))
    )
    return _mask().contains_many(*inside).reshape(np.shape(lat))


@cache
def _mask() -> Any:
    from roaring_landmask import LandmaskProvider, RoaringMask

    return RoaringMask.new(LandmaskProvider.Osm)


def shore_distances_m(scene: Scene, block_px: int) -> np.ndarray:
    """For each block of a scene, how near it comes to the shore. On land, that is negative.

    A shore that lies more than `INLAND_M` outside the scene is not seen.
    """
    block_m = block_px * np.array(scene.pixel_m)
    # Large blocks are probed at several points, and small ones share a probe.
    step = np.clip(PROBE_M / block_m, 1 / 8, None)
    step = np.where(step < 1, 1 / np.ceil(1 / step), step)
    step = np.where(block_m <= 1.5 * PROBE_M, np.maximum(step, 1), step)
    spare = np.ceil(INLAND_M / (step * block_m)).astype(int) + 1
    blocks = [math.ceil(n / block_px) for n in scene.shape]
    rows, cols = (
        (np.arange(-extra, math.ceil(n / each) + extra) + 0.5) * each * block_px
        for n, each, extra in zip(blocks, step, spare, strict=True)
    )
    land = np.concatenate(
        [
            is_land(*scene.lat_lon(some[:, None], cols))
            for some in np.array_split(rows, len(rows) // 64 + 1)
        ]
    )
    if land.all() or not land.any():
        return np.full(blocks, -np.inf if land.any() else np.inf)
    out, inward = (ndimage.distance_transform_edt(side, step * block_m) for side in (~land, land))
    distances = out - inward + np.where(land, 0.5, -0.5) * (step * block_m).min()
    distances = ndimage.minimum_filter(distances, np.ceil(1 / step).astype(int))
    rows, cols = (
        ((np.arange(n) + 0.5) / each).astype(int) + extra
        for n, each, extra in zip(blocks, step, spare, strict=True)
    )
    return distances[rows][:, cols]
