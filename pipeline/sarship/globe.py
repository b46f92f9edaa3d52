"""Places as Earth-centred vectors in metres, which know no date line and no pole."""

from dataclasses import dataclass

import numpy as np

EQUATOR_M = 6_378_137.0
ECCENTRICITY_2 = 6.69437999014e-3  # WGS 84
M_S_PER_KNOT = 1852 / 3600


def to_xyz(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    lat, lon = np.radians(lat), np.radians(lon)
    radius = EQUATOR_M / np.sqrt(1 - ECCENTRICITY_2 * np.sin(lat) ** 2)
    ring = radius * np.cos(lat)
    height = radius * (1 - ECCENTRICITY_2) * np.sin(lat)
    return np.stack([ring * np.cos(lon), ring * np.sin(lon), height], axis=-1)


def to_lat_lon(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For points at or near the surface."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    lat = np.arctan2(z, (1 - ECCENTRICITY_2) * np.hypot(x, y))
    return np.degrees(lat), np.degrees(np.arctan2(y, x))


def direction(lat: np.ndarray, lon: np.ndarray, bearing_deg: np.ndarray | float) -> np.ndarray:
    """The unit vector along the surface, clockwise from north."""
    lat, lon, bearing = np.radians(lat), np.radians(lon), np.radians(bearing_deg)
    north, east = np.cos(bearing), np.sin(bearing)
    inward = north * np.sin(lat)
    x, y = -inward * np.cos(lon) - east * np.sin(lon), -inward * np.sin(lon) + east * np.cos(lon)
    return np.stack([x, y, north * np.cos(lat)], axis=-1)


def bearing_deg(lat: np.ndarray, lon: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    north, east = (dot(vectors, direction(lat, lon, towards)) for towards in (0, 90))
    return np.degrees(np.arctan2(east, north)) % 360


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(axis=-1)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


@dataclass(frozen=True)
class Plane:
    """A flat map that touches the Earth at one place, in metres east and north of it."""

    lat: float
    lon: float

    def xy(self, xyz: np.ndarray) -> np.ndarray:
        centre, axes = self._frame()
        return (xyz - centre) @ axes.T

    def lat_lon(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, axes = self._frame()
        drop_m = dot(xy, xy)[..., None] / (2 * EQUATOR_M)
        return to_lat_lon(centre + xy @ axes - drop_m * np.cross(*axes))

    def _frame(self) -> tuple[np.ndarray, np.ndarray]:
        lat, lon = np.array(self.lat), np.array(self.lon)
        return to_xyz(lat, lon), np.stack([direction(lat, lon, bearing) for bearing in (90, 0)])
