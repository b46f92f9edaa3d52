"""From a chip of any size and spacing to the square that a network sees."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from PIL import Image

from sarship_models.chip import Chip, Radiometry, has_data, to_db

Framing = Literal["ground", "resize", "crop_or_resize"]
Values = Literal["db", "amplitude"]
POLARISATIONS = ("co_pol", "cross_pol")
SPECKLE_SIGMA_PX = 0.73  # neighbouring sea pixels of a 10 m GRD chip correlate at 0.63
SEA_FIELD_PX = 256


@dataclass(frozen=True)
class Preprocessing:
    """`ground` keeps `pixel_m` and pads with sea. The other framings are the papers'."""

    radiometry: Radiometry
    size_px: int
    pixel_m: float
    framing: Framing = "ground"
    values: Values = "db"
    polarisations: tuple[str, ...] = POLARISATIONS

    def __call__(self, chips: Iterable[Chip]) -> np.ndarray:
        """(chips, 2, size, size) float32. A polarisation that is missing or unused is NaN."""
        square = np.dtype((np.float32, (2, self.size_px, self.size_px)))
        return np.fromiter(map(self._prepare, chips), dtype=square)

    def _prepare(self, chip: Chip) -> np.ndarray:
        out = np.full((2, self.size_px, self.size_px), np.nan, dtype=np.float32)
        for name in self.polarisations:
            channel, band = POLARISATIONS.index(name), getattr(chip, name)
            if band is not None and (valid := has_data(band, chip.radiometry)).any():
                pixels = np.where(valid, band, np.nan).astype(np.float32)
                pixels = resample(pixels, self._shape(band.shape, chip.pixel_m))
                out[channel] = self._scale(_set_in_sea(pixels, self.size_px))
        return out

    def _shape(self, shape: tuple[int, ...], pixel_m: tuple[float, float]) -> tuple[int, int]:
        if self.framing == "ground":
            rows, cols = (round(n * m / self.pixel_m) for n, m in zip(shape, pixel_m, strict=True))
            return max(rows, 1), max(cols, 1)
        if self.framing == "crop_or_resize" and min(shape) >= self.size_px:
            return shape[0], shape[1]
        return self.size_px, self.size_px

    def _scale(self, pixels: np.ndarray) -> np.ndarray:
        if self.radiometry == "stretched":
            return pixels / 255
        if self.values == "db":
            return to_db(pixels, self.radiometry)
        return np.sqrt(np.maximum(pixels, 0)) if self.radiometry == "calibrated" else pixels


def resample(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if pixels.shape == shape:
        return pixels
    if (gaps := np.isnan(pixels)).any():
        pixels = np.where(gaps, np.nanmedian(pixels), pixels)
    return np.asarray(Image.fromarray(pixels).resize(shape[::-1], Image.Resampling.BILINEAR))


def _set_in_sea(pixels: np.ndarray, size: int) -> np.ndarray:
    """Centre the pixels in a square, and fill what they leave with speckle like their own sea.

    OpenSARShip's chip size follows the ship's length, so a visible edge would give it away.
    """
    square = np.full((size, size), np.nan, dtype=np.float32)
    rows, cols = (min(n, size) for n in pixels.shape)
    square[_centred(square, rows, cols)] = pixels[_centred(pixels, rows, cols)]
    gaps = np.isnan(square)
    if gaps.any():
        sea = sea_values(pixels)
        # Seeded by the chip alone, so that it is padded alike in any batch and any units.
        seed = zlib.crc32(f"{pixels.shape}{np.nanargmax(pixels)}".encode())
        top, left = seed % SEA_FIELD_PX, seed // SEA_FIELD_PX % SEA_FIELD_PX
        ranks = _sea_ranks(size)[top : top + size, left : left + size]
        square[gaps] = sea[(ranks[gaps] * len(sea)).astype(int)]
    return square


def _centred(array: np.ndarray, rows: int, cols: int) -> tuple[slice, slice]:
    top, left = (array.shape[0] - rows) // 2, (array.shape[1] - cols) // 2
    return slice(top, top + rows), slice(left, left + cols)


def sea_values(pixels: np.ndarray) -> np.ndarray:
    """The chip's corners, sorted: the hull and its cross of sidelobes lie elsewhere."""
    corners = pixels[_ends(pixels.shape[0])][:, _ends(pixels.shape[1])]
    corners = corners if np.isfinite(corners).any() else pixels
    sea = np.sort(corners[np.isfinite(corners)])
    # The brightest may be a neighbour.
    return sea[: max(1, int(len(sea) * 0.99))]


@cache
def _ends(length: int) -> np.ndarray:
    return np.abs(np.linspace(-1, 1, length)) > 0.35


@cache
def _sea_ranks(size: int) -> np.ndarray:
    from scipy.ndimage import gaussian_filter  # late: reading params.yaml imports this module

    # RandomState's stream is frozen across NumPy versions; stored models rely on that.
    noise = np.random.RandomState(0).standard_normal((SEA_FIELD_PX + size,) * 2)
    field = gaussian_filter(noise, SPECKLE_SIGMA_PX)
    return field.argsort(axis=None).argsort().reshape(field.shape) / field.size
