"""The height of the sea above the WGS 84 ellipsoid, which lies between -107 and +86 m.

egm96.npz holds every second point of the EGM96 geoid's 15-minute grid, from 90°S and 180°W.
"""

from functools import cache
from pathlib import Path

import numpy as np

from sarship.scenes.fields import Field, on_grid


def sea_level_m(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return _geoid()(lat, (lon + 180) % 360 - 180)


@cache
def _geoid() -> Field:
    with np.load(Path(__file__).with_name("egm96.npz")) as file:
        height_m = file["decimetres"] / 10
    rows, cols = height_m.shape
    return on_grid(np.linspace(-90, 90, rows), np.linspace(-180, 180, cols), height_m)
