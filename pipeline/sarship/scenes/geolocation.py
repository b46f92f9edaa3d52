"""Where a pixel of an image in radar geometry lies, if it shows the sea.

A radar measures range. So of two points in one pixel, the higher lies further from the track.
"""

import numpy as np

from sarship.globe import bearing_deg, dot, length, to_lat_lon, to_xyz
from sarship.scenes.fields import Field
from sarship.scenes.geoid import sea_level_m


def range_doppler(
    position: np.ndarray, velocity: np.ndarray, slant_range_m: np.ndarray
) -> np.ndarray:
    """The point of the sea at this range, square to the right of the satellite's velocity."""
    ahead = velocity / length(velocity)[..., None]
    up = position - dot(position, ahead)[..., None] * ahead
    up_m = length(up)
    up /= up_m[..., None]
    right = np.cross(ahead, up)
    lat, lon = to_lat_lon(position)
    # The sea's distance from the Earth's centre gives the look angle, and that a better distance.
    for _ in range(4):
        radius_m = length(to_xyz(lat, lon)) + sea_level_m(lat, lon)
        cos = (dot(position, position) + slant_range_m**2 - radius_m**2) / (
            2 * slant_range_m * up_m
        )
        look = np.sqrt(1 - cos**2)[..., None] * right - cos[..., None] * up
        lat, lon = to_lat_lon(position + slant_range_m[..., None] * look)
    return to_xyz(lat, lon)


def at_sea_level(
    lat: np.ndarray, lon: np.ndarray, height_m: np.ndarray, incidence_deg: np.ndarray
) -> np.ndarray:
    """A product's grid, moved from the heights that it was made for to the sea's."""
    xyz = to_xyz(lat, lon)
    outward = xyz[:, -1:] - xyz[:, :1]
    shift_m = (sea_level_m(lat, lon) - height_m) / np.tan(np.radians(incidence_deg))
    return xyz + outward / length(outward)[..., None] * shift_m[..., None]


def heading_of_rows(xyz: Field, rows: int) -> Field:
    """The flight direction on the ground. The platform's own heading is up to 25° off it."""

    def heading_deg(row: np.ndarray, col: np.ndarray) -> np.ndarray:
        ahead = xyz(row + rows / 16, col) - xyz(row - rows / 16, col)
        return bearing_deg(*to_lat_lon(xyz(row, col)), ahead)

    return heading_deg
