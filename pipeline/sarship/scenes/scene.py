"""What every kind of scene offers the detector. Places are (row, column) of a pixel's centre."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from sarship.globe import length, to_lat_lon
from sarship.scenes.fields import Field
from sarship_models.noise import ThermalNoise


@dataclass(frozen=True)
class Given:
    """What the user says of a GeoTIFF. It comes before what the file says."""

    time: datetime | None = None
    flight_heading_deg: float | None = None
    units: str | None = None
    thermal_noise: ThermalNoise = ""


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
    heading_deg: Field  # of the flight; NaN if it is unknown
    # From each place to where its azimuth ambiguities may lie, one way: (places, choices, 3).
    ghost_offsets: Field
    sensor: str = "sentinel1"
    is_gamma0: bool = False
    thermal_noise: ThermalNoise = ""
    simulated: bool = False
    origin: tuple[int, int] = (0, 0)  # where a window starts in its bands' files

    def window(self, rows: range, cols: range) -> "Scene":
        """A part of a whole scene. Its places count from its own corner."""

        def shifted(field: Field) -> Field:
            return lambda row, col: field(row + rows.start, col + cols.start)

        return replace(
            self,
            bands=tuple(replace(b, gain=b.gain and shifted(b.gain)) for b in self.bands),
            origin=(rows.start, cols.start),
            shape=(len(rows), len(cols)),
            start=self.start and self.start + timedelta(seconds=rows.start * self.seconds_per_row),
            xyz=shifted(self.xyz),
            incidence_deg=shifted(self.incidence_deg),
            slant_range_m=shifted(self.slant_range_m),
            heading_deg=shifted(self.heading_deg),
            ghost_offsets=shifted(self.ghost_offsets),
        )

    def lat_lon(self, row: np.ndarray, col: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return to_lat_lon(self.xyz(row, col))

    @cached_property
    def pixel_m(self) -> tuple[float, float]:
        last_row, last_col = np.array(self.shape) - 1.0
        rows, cols = np.array([0, 1, 0.5, 0.5]) * last_row, np.array([0.5, 0.5, 0, 1]) * last_col
        top, bottom, left, right = self.xyz(rows, cols)
        spacing = length(bottom - top) / last_row, length(right - left) / last_col
        # A 10 m product measures a little off, and its chips must not be resampled for that.
        down, across = (float(m.round(0 if abs(m - m.round()) < 0.02 * m else 2)) for m in spacing)
        return down, across
