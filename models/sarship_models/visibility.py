"""Whether a chip shows a ship. A classifier names one of its classes even for empty sea."""

from functools import cache

import numpy as np

from sarship_models.chip import Chip

NO_SHIP = (
    "No ship stands out from the sea at the centre of the chip. If the ship lies elsewhere in it, "
    "cut the chip again around the ship."
)
# Finer chips are averaged to about this spacing, and the sizes below are in such pixels.
PIXEL_M = 10
WINDOW_PX, CENTRE_RADIUS_PX, BLUR_PX = 64, 12, 1.2
MIN_SIDE_PX = 12  # a smaller chip has too little sea to compare with
MIN_DEVIATIONS = 4.0
# A ship may fill so much of its chip that the spread is its own. Then its amplitude tells.
MIN_AMPLITUDE_RATIO = 4.0
GREY_LEVEL_FLOOR = 16  # a stretch moves the darkest sea to 0


def shows_a_ship(chip: Chip) -> bool:
    bands = _smoothed_amplitudes(chip)
    if min(bands.shape[1:]) < MIN_SIDE_PX:
        return True
    centre = _centre(*bands.shape[1:])
    low, sea, high = _quantiles(bands)
    if (bands[:, centre].max(axis=1) > MIN_AMPLITUDE_RATIO * low).any():
        return True
    # A ship is in both polarisations and their speckle differs, so their sum shows it best.
    summed = (bands / np.maximum(high - low, 1e-9)[:, None, None]).sum(axis=0)
    low, sea, high = _quantiles(summed[None])[:, 0]
    return bool(summed[centre].max() - sea > MIN_DEVIATIONS * (high - low) / 2)


def _smoothed_amplitudes(chip: Chip) -> np.ndarray:
    """(bands, rows, cols) of the window at the chip's centre."""
    steps = [max(1, round(PIXEL_M / spacing_m)) for spacing_m in chip.pixel_m]
    shape = chip.bands[0].shape
    # A small chip of fine pixels is left fine, so that it has enough of them.
    steps = [
        min(step, max(1, n // (2 * MIN_SIDE_PX))) for step, n in zip(steps, shape, strict=True)
    ]
    rows, cols = (min(n // step, WINDOW_PX) for n, step in zip(shape, steps, strict=True))
    top, left = (shape[0] - rows * steps[0]) // 2, (shape[1] - cols * steps[1]) // 2
    window = np.s_[top : top + rows * steps[0], left : left + cols * steps[1]]
    bands = np.array([band[window] for band in chip.bands], dtype=np.float32)
    if chip.radiometry == "stretched":
        bands += GREY_LEVEL_FLOOR
    elif not (valid := np.isfinite(bands) & (bands > 0)).all():
        for band, own in zip(bands, valid, strict=True):
            band[~own] = np.resize(band[own], (~own).sum())
    if max(steps) > 1:
        bands = bands.reshape(-1, rows, steps[0], cols, steps[1]).mean(axis=(2, 4))
    if chip.radiometry == "calibrated":
        bands = np.sqrt(bands)
    return _blur(rows) @ bands @ _blur(cols).T


def _quantiles(bands: np.ndarray) -> np.ndarray:
    """Each band's median, between the values one standard deviation below and above it."""
    ranked = np.sort(bands[:, ::2, ::2].reshape(len(bands), -1))
    return ranked[:, [int(share * ranked.shape[1]) for share in (0.16, 0.5, 0.84)]].T


@cache
def _blur(side: int) -> np.ndarray:
    weights = np.exp(-(np.subtract.outer(np.arange(side), np.arange(side)) ** 2) / (2 * BLUR_PX**2))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _centre(rows: int, cols: int) -> np.ndarray:
    down, across = np.indices((rows, cols))
    return np.hypot(down - (rows - 1) / 2, across - (cols - 1) / 2) <= CENTRE_RADIUS_PX
