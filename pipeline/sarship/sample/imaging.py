"""Images a simulated ship on a speckled sea, and encodes the result as a TIFF."""

import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter

from sarship.sample.fleet import Ship
from sarship.sources.rasters import SIMULATED_TAG

LOOKS = 4


def image_ship(
    rng: np.random.Generator,
    ship: Ship,
    heading_rad: float,
    side_px: int,
    pixel_m: tuple[float, float],
    resolution_m: float,
    sea_db: tuple[float, ...],
) -> np.ndarray:
    """Linear sigma0 as (co-pol, then cross-pol if `sea_db` has two levels; rows, columns)."""
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    places_m = ship.scatterers_m @ np.array([[cos, sin], [-sin, cos]])
    steps = np.arange(side_px) - side_px // 2
    down, across = (
        _spread((steps * pixel_m[axis] - places_m[:, axis, None]) / resolution_m) for axis in (0, 1)
    )
    bands = []
    for level_db, loss_db in zip(sea_db, (0, ship.kind.cross_pol_db), strict=False):
        gain = 10 ** ((loss_db + rng.normal(0, 1.5)) / 10)
        fading = rng.gamma(2, 0.5, len(ship.echoes))
        hull = (down.T * ship.echoes * fading * gain) @ across
        bands.append((10 ** (level_db / 10) + hull) * _speckle(rng, side_px))
    return np.array(bands, dtype=np.float32)


def stretch(sigma0: np.ndarray) -> np.ndarray:
    amplitude = np.sqrt(sigma0)
    return np.rint(255 * amplitude / amplitude.max()).astype(np.uint8)


def as_tiff(bands: np.ndarray) -> bytes:
    """The tag marks the chip as simulated, wherever it is copied."""
    count, height, width = bands.shape
    with rasterio.MemoryFile() as file:
        with file.open("GTiff", width, height, count, dtype=bands.dtype) as image:
            image.write(bands)
            image.update_tags(**{SIMULATED_TAG: "true"})
        return bytes(file.read())


def _spread(cells: np.ndarray) -> np.ndarray:
    return np.exp(-2.8 * cells**2) + 0.02 * np.sinc(cells) ** 2


def _speckle(rng: np.random.Generator, side_px: int) -> np.ndarray:
    field = gaussian_filter(
        rng.standard_normal((2 * LOOKS, side_px, side_px)), (0, 1, 1), mode="wrap"
    )
    power = (field**2).sum(axis=0)
    return power / power.mean()
