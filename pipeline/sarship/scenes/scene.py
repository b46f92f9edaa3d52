"""What every kind of scene offers the detector. Places are (row, column) of a pixel's centre."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from sarship.globe import bearing_deg, length, to_lat_lon, to_xyz
from sarship.scenes.land import is_land

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


def on_grid(rows: np.ndarray, cols: np.ndarray, values: np.ndarray) -> Field:
    """Bilinear within the grid, and linear beyond it."""
    if min(len(rows), len(cols)) < 2:
        raise ValueError("a grid needs two rows and two columns")
    grid = RegularGridInterpolator((rows, cols), values, bounds_error=False, fill_value=None)
    return lambda row, col: grid((row, col))


def constant(value: float) -> Field:
    return lambda row, col: np.full(np.broadcast(row, col).shape, value)


def positions_at_sea_level(
    rows: np.ndarray,
    cols: np.ndarray,
    lat: np.ndarray,
    lon: np.ndarray,
    height_m: np.ndarray,
    incidence_deg: np.ndarray,
) -> Field:
    """A product's grid, for the sea in it.

    A grid point on a hill lies further from the radar than the sea that shares its pixel would,
    and would drag the ships off that coast with it by up to a kilometre.
    """
    xyz, land = to_xyz(lat, lon), is_land(lat, lon)
    if not land.all():
        outward = xyz[:, -1:] - xyz[:, :1]
        rise_m = land * (height_m - np.median(height_m[~land]))
        shift_m = rise_m / np.tan(np.radians(incidence_deg))
        xyz -= outward / length(outward)[..., None] * shift_m[..., None]
    return on_grid(rows, cols, xyz)


@dataclass(frozen=True)
class Band:
    polarisation: str
    path: str  # as GDAL names it
    index: int = 1
    gain: Field | None = None  # A, in sigma0 = DN² / A²


@dataclass(frozen=True)
class Scene:
    name: str
    where: str
    bands: tuple[Band, ...]  # co-pol first
    shape: tuple[int, int]
    units: str  # of the pixels as stored, as in `sarship_models.chip.UNITS`
    start: datetime | None
    seconds_per_row: float
    xyz: Field
    incidence_deg: Field
    slant_range_m: Field
    ghost_distance_m: Field
    rows_follow_flight: bool
    flight_heading_deg: float = np.nan  # for a scene on a map grid
    simulated: bool = False

    def lat_lon(self, row: np.ndarray, col: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return to_lat_lon(self.xyz(row, col))

    def heading_deg(self, row: np.ndarray, col: np.ndarray) -> np.ndarray:
        if not self.rows_follow_flight:
            return np.full(len(row), self.flight_heading_deg)
        # The platform's own heading is up to 25° off the direction on the ground.
        reach = self.shape[0] / 16
        return bearing_deg(
            *self.lat_lon(row, col), self.xyz(row + reach, col) - self.xyz(row - reach, col)
        )

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        last_row, last_col = np.array(self.shape) - 1.0
        rows, cols = np.array([0, 1, 0.5, 0.5]) * last_row, np.array([0.5, 0.5, 0, 1]) * last_col
        top, bottom, left, right = self.xyz(rows, cols)
        spacing = length(bottom - top) / last_row, length(right - left) / last_col
        # A 10 m product measures a little off, and its chips must not be resampled for that.
        down, across = (float(m.round(0 if abs(m - m.round()) < 0.02 * m else 2)) for m in spacing)
        return down, across
