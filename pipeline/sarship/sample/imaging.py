"""Images a simulated ship on a speckled sea, and encodes the result as a TIFF."""

import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter

from sarship.files.rasters import SIMULATED_TAG
from sarship.sample.ships import Ship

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
    echoes = hull_echoes(rng, ship, heading_rad, side_px, pixel_m, resolution_m)[: len(sea_db)]
    sea = 10 ** (np.array(sea_db)[:, None, None] / 10)
    return np.array([band * speckle(rng, band.shape) for band in sea + echoes], dtype=np.float32)


def hull_echoes(
    rng: np.random.Generator,
    ship: Ship,
    heading_rad: float,
    side_px: int,
    pixel_m: tuple[float, float],
    resolution_m: float,
) -> np.ndarray:
    """The ship alone, in both polarisations. Heading 0 points down the rows."""
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    places_m = ship.scatterers_m @ np.array([[cos, sin], [-sin, cos]])
    steps = np.arange(side_px) - side_px // 2
    down, across = (
        _spread((steps * pixel_m[axis] - places_m[:, axis, None]) / resolution_m) for axis in (0, 1)
    )
    bands = []
    for loss_db in (0, ship.kind.cross_pol_db):
        gain = 10 ** ((loss_db + rng.normal(0, 1.5)) / 10)
        bands.append((down.T * ship.echoes * rng.gamma(2, 0.5, len(ship.echoes)) * gain) @ across)
    return np.array(bands)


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


def speckle(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Power with a mean of 1, and a GRD product's grain."""
    noise = rng.standard_normal((2 * LOOKS, *shape), dtype=np.float32)
    power = (gaussian_filter(noise, (0, 1, 1), mode="wrap") ** 2).sum(axis=0)
    return power / power.mean()
