"""Where there is land: the GSHHG shoreline, in cells of about 460 m."""

from functools import cache
from typing import Any

import numpy as np


def is_land(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    inside = (
        np.clip(values, -most, most).ravel() for values, most in ((lon, 179.9999), (lat, 89.9999))
    )
    return _mask().contains_many(*inside).reshape(np.shape(lat))


@cache
def _mask() -> Any:
    from roaring_landmask import LandmaskProvider, RoaringMask

    return RoaringMask.new(LandmaskProvider.Gshhg)
