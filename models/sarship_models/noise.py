"""Whether a chip still has the radar's thermal noise, which is much of a calm sea's cross-pol.

Many providers subtract it. That leaves the speckle as it was on a darker sea, so that cross-pol
varies more than co-pol does. A model trained on one kind is often wrong on the other.
"""

from typing import Literal

import numpy as np

ThermalNoise = Literal["kept", "removed", ""]  # blank if it is unknown, or makes no difference
MIN_PIXELS = 600
# Cross-pol's spread over co-pol's. It is at most 1.16 on 134 real chips that have their noise.
MIN_RATIO_IF_REMOVED, MAX_RATIO_IF_KEPT = 1.4, 1.1
LOWEST_NOISE = 10 ** (-35 / 10)  # below the floor of every Sentinel-1 mode
TELLING_SEA = 10 ** (-23 / 10)  # a brighter sea would hide that the noise is gone


def noise_in(co_pol: np.ndarray | None, cross_pol: np.ndarray | None) -> ThermalNoise:
    """What bands of sigma0 show."""
    levels = [level for band in (co_pol, cross_pol) if (level := _dark_and_median(band))]
    if any(dark < 0 for dark, _ in levels):
        return "removed"
    if len(levels) < 2:
        return "removed" if any(median < LOWEST_NOISE for _, median in levels) else ""
    co_spread, cross_spread = (1 - dark / median for dark, median in levels)
    if cross_spread > MIN_RATIO_IF_REMOVED * co_spread:
        return "removed"
    is_kept = cross_spread < MAX_RATIO_IF_KEPT * co_spread and levels[1][1] < TELLING_SEA
    return "kept" if is_kept else ""


def _dark_and_median(band: np.ndarray | None) -> tuple[float, float] | None:
    if band is None or (values := band[np.isfinite(band) & (band != 0)]).size < MIN_PIXELS:
        return None
    values.sort()
    return float(values[values.size // 10]), float(values[values.size // 2])
