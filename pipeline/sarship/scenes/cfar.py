"""A constant-false-alarm-rate search of one strip of a scene, in two steps.

A cheap threshold for each block finds candidates. Each must then stand out from the brightest
of the four sides of a ring around it, so that the edge of a slick, a swath or the data is no
ship. Levels are medians, which a neighbouring ship does not raise. All is in amplitude, with
no-data and land as 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

CELL_M = 20  # Sentinel-1's resolution: finer pixels are averaged to this
BLOCK = 16  # cells
GUARD_M = 300
RING = 10  # cells
MIN_CONTRAST = 10 ** (4 / 20)  # for coarse pixels, whose speckle is slight
MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Peak:
    row: int
    col: int
    deviations: float


def averaged(amplitude: np.ndarray, factor: int) -> np.ndarray:
    """A cell with any no-data in it is no-data."""
    if factor == 1:
        return amplitude.astype(np.float32)
    rows, cols = (n // factor * factor for n in amplitude.shape)
    total = np.add(
        amplitude[0:rows:factor, :cols], amplitude[1:rows:factor, :cols], dtype=np.float32
    )
    least = np.minimum(amplitude[0:rows:factor, :cols], amplitude[1:rows:factor, :cols])
    for i in range(2, factor):
        total += amplitude[i:rows:factor, :cols]
        np.minimum(least, amplitude[i:rows:factor, :cols], out=least)
    cells, whole = total[:, ::factor].copy(), least[:, ::factor] > 0
    for i in range(1, factor):
        cells += total[:, i::factor]
        whole &= least[:, i::factor] > 0
    cells *= whole * np.float32(factor**-2)
    return cells


def blocks(cells: np.ndarray) -> np.ndarray:
    """(block rows, block columns, BLOCK, BLOCK), padded with no-data."""
    padded = np.pad(cells, [(0, -n % BLOCK) for n in cells.shape])
    return padded.reshape(len(padded) // BLOCK, BLOCK, -1, BLOCK).swapaxes(1, 2)


def highest(tiles: np.ndarray) -> np.ndarray:
    """Of each block. Taking whole rows first is several times faster."""
    return tiles.swapaxes(1, 2).max(axis=1).max(axis=2)


def only_in(cells: np.ndarray, searched: np.ndarray) -> np.ndarray:
    """With no-data in the other blocks."""
    if searched.all():
        return cells
    return cells * searched.repeat(BLOCK, 0).repeat(BLOCK, 1)[:, : cells.shape[1]]


def peak_near(cells: np.ndarray, row: int, col: int, reach: int, cell_m: float) -> Peak:
    around = window(cells, row, col, reach)
    down, across = (
        np.unravel_index(around.argmax(), around.shape) if around.any() else (reach, reach)
    )
    row, col = np.clip([row + down - reach, col + across - reach], 0, np.array(cells.shape) - 1)
    return Peak(row, col, _against_ring(cells, row, col, _guard(cell_m)))


def _guard(cell_m: float) -> int:
    return max(3, round(GUARD_M / cell_m))


def find_peaks(
    cells: np.ndarray, cell_m: float, deviations: float, own_rows: range, share: float = 1
) -> list[Peak]:
    """A peak that passes the first step needs only this `share` of the deviations in the second."""
    guard = _guard(cell_m)
    tiles = blocks(cells)
    # Lower than the real test, which it must not pre-empt.
    threshold = _block_threshold(tiles, 0.9 * deviations)
    peaks = []
    for block_row, block_col in np.argwhere(highest(tiles) > threshold):
        top, left = block_row * BLOCK, block_col * BLOCK
        if top + BLOCK <= own_rows.start or top >= own_rows.stop:
            continue
        around = window(cells, top + BLOCK // 2, left + BLOCK // 2, BLOCK // 2 + 2)
        tops = (around == ndimage.maximum_filter(around, 5))[2:-3, 2:-3]
        for row, col in np.argwhere(
            tops & (tiles[block_row, block_col] > threshold[block_row, block_col])
        ) + np.array([top, left]):
            if (
                row in own_rows
                and (found := _against_ring(cells, row, col, guard)) >= share * deviations
            ):
                peaks.append(Peak(row, col, found))
    return peaks


def window(image: np.ndarray, row: int, col: int, reach: int) -> np.ndarray:
    """The square around a place in the last two axes, with no-data beyond the image."""
    top, left, side = row - reach, col - reach, 2 * reach + 1
    inside = image[..., max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    if inside.shape[-2:] == (side, side):
        return inside
    square = np.zeros((*image.shape[:-2], side, side), image.dtype)
    rows, cols = inside.shape[-2:]
    square[..., max(-top, 0) : max(-top, 0) + rows, max(-left, 0) : max(-left, 0) + cols] = inside
    return square


def sea_level(values: np.ndarray) -> tuple[float, float]:
    """The median and a robust standard deviation."""
    middle = _median(values)
    return middle, MAD_TO_SD * _median(np.abs(values - middle))


def _median(values: np.ndarray) -> float:
    """On a few hundred values, five times as fast as NumPy's."""
    ordered = np.sort(values, axis=None)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _block_threshold(tiles: np.ndarray, deviations: float) -> np.ndarray:
    some = tiles[:, :, ::2, ::2].reshape(*tiles.shape[:2], -1)
    count = np.count_nonzero(some, axis=2).astype(np.float32)
    count[count < some.shape[2] / 4] = np.nan
    mean = some.sum(axis=2) / count
    spread = np.sqrt(np.maximum(np.einsum("ijk,ijk->ij", some, some) / count - mean**2, 0))
    own = np.maximum(mean + deviations * spread, MIN_CONTRAST * mean)
    # A ship raises its own block's level, and not the third lowest of the nine around.
    nine = np.sort(
        sliding_window_view(np.pad(own, 1, constant_values=np.nan), (3, 3)).reshape(*own.shape, 9)
    )
    return np.where(np.isnan(nine[..., 5]), nine[..., 0], nine[..., 2])


def _against_ring(cells: np.ndarray, row: int, col: int, guard: int) -> float:
    square = window(cells, row, col, guard + RING)
    sides = square[:RING], square[-RING:], square[:, :RING], square[:, -RING:]
    levels = [sea_level(sea) for side in sides if len(sea := side[side > 0]) >= side.size / 5]
    if not levels:
        return 0.0
    level, roughness = max(levels)[0], max(np.mean([sd / middle for middle, sd in levels]), 0.02)
    if cells[row, col] < MIN_CONTRAST * level:
        return 0.0
    # A wind streak or a front stays bright beyond any ship's length.
    parts, _ = ndimage.label(square > (level + cells[row, col]) / 2, np.ones((3, 3)))
    if (
        np.ptp(np.argwhere(parts == parts[guard + RING, guard + RING]), axis=0).max()
        >= 2 * guard - 2
    ):
        return 0.0
    # The root of the amplitude is near normal far into the tail, even on a spiky sea.
    return float(2 * (np.sqrt(cells[row, col] / level) - 1) / roughness)
