"""Fingerprints of a chip's pixels, which survive a shift, a crop, a mirror, a gain and JPEG.

Speckle never repeats, so a patch of it identifies an image. A keypoint is a bright spot near the
chip's centre. Its code is 128 signs of the texture around it, after the patch is turned to a
standard orientation.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sarship_models.chip import Chip, has_data

WINDOW_PX = 64
KEYPOINTS = 12
PATCH_RADIUS_PX = 8
CENTRE_PREFERENCE_PX = 14
SPECKLE_PX, SURROUNDINGS_PX = 0.7, 1.8  # the two blurs whose difference is the texture
GREY_LEVEL_FLOOR = 24  # JPEG rewrites differences of a few grey levels in a dark sea
NOISE_FLOOR = 0.04  # in log amplitude
# `orientation` has a bit each for flipping the rows, flipping the columns and then transposing.
KEYPOINT = np.dtype([("code", "<u8", 2), ("row", "i1"), ("col", "i1"), ("orientation", "i1")])


def textures(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each `log_window`: its fine detail, and that at unit contrast. No data gives zeros."""
    valid = ~np.isnan(images)
    weights = valid.astype(np.float32)
    images = np.where(valid, images, 0)

    def blurred(values: np.ndarray, sigma_px: float) -> np.ndarray:
        blur = _blur(sigma_px)
        if valid.all():
            return blur @ values @ blur.T
        return blur @ values @ blur.T / (blur @ weights @ blur.T + 1e-6)

    detail = (blurred(images, SPECKLE_PX) - blurred(images, SURROUNDINGS_PX)) * weights
    return detail, detail / np.sqrt(blurred(detail**2, SURROUNDINGS_PX) + NOISE_FLOOR**2)


def fingerprints(chips: Sequence[Chip]) -> np.ndarray:
    """(chips, KEYPOINTS) of `KEYPOINT`. A chip with fewer keypoints has zeros for the rest."""
    detail, texture = textures(np.stack([log_window(chip) for chip in chips]))
    rows, cols, found = _keypoints(detail)
    side = 2 * PATCH_RADIUS_PX + 1
    padded = np.pad(texture, [(0, 0), *[(PATCH_RADIUS_PX,) * 2] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side, side), axis=(1, 2))
    patches = windows[np.arange(len(chips))[:, None], rows, cols].reshape(-1, side, side)

    down, across = _gradient_weights()
    slopes = np.tensordot(patches, down, 2), np.tensordot(patches, across, 2)
    orientation = (slopes[0] < 0) + 2 * (slopes[1] < 0) + 4 * (abs(slopes[0]) < abs(slopes[1]))
    for each in range(1, 8):
        patches[orientation == each] = turned(patches[orientation == each], each)
    signs = patches.reshape(len(patches), -1) @ _projections() > 0

    result = np.zeros((len(chips), KEYPOINTS), KEYPOINT)
    result["code"] = np.packbits(signs, axis=1).view("<u8").reshape(len(chips), KEYPOINTS, 2)
    result["row"], result["col"] = rows, cols
    result["orientation"] = orientation.reshape(rows.shape)
    result[~found] = 0
    return result


def turned(images: np.ndarray, orientation: int) -> np.ndarray:
    images = images[..., ::-1, :] if orientation & 1 else images
    images = images[..., ::-1] if orientation & 2 else images
    return images.swapaxes(-1, -2) if orientation & 4 else images


def turned_places(keypoints: np.ndarray) -> np.ndarray:
    """Each keypoint's (row, col), after its whole window is turned as its patch was."""
    flips = np.stack([keypoints["orientation"] & 1, keypoints["orientation"] & 2], axis=-1) > 0
    places = np.stack([keypoints["row"], keypoints["col"]], axis=-1).astype(int)
    places = np.where(flips, WINDOW_PX - 1 - places, places)
    return np.where((keypoints["orientation"] & 4)[..., None] > 0, places[..., ::-1], places)


def log_window(chip: Chip) -> np.ndarray:
    """The log amplitude of the first band around the chip's centre, and NaN beyond its edges."""
    band = chip.bands[0]
    inner = tuple(slice(max(0, (n - WINDOW_PX) // 2), (n + WINDOW_PX) // 2) for n in band.shape)
    band = band[inner]
    if chip.radiometry == "stretched":
        logs = np.log(band + np.float32(GREY_LEVEL_FLOOR))
    else:
        logs = np.log(np.where(has_data(band, chip.radiometry) & (band > 0), band, np.nan))
        logs *= 0.5 if chip.radiometry == "calibrated" else 1
    window = np.full((WINDOW_PX, WINDOW_PX), np.nan, dtype=np.float32)
    top, left = ((WINDOW_PX - n) // 2 for n in band.shape)
    window[top : top + band.shape[0], left : left + band.shape[1]] = logs
    return window


def _keypoints(detail: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and columns of the strongest peaks, and which of them exist."""
    highest = np.maximum(np.maximum(detail[:, :-2], detail[:, 1:-1]), detail[:, 2:])
    highest = np.maximum(np.maximum(highest[..., :-2], highest[..., 1:-1]), highest[..., 2:])
    inner = detail[:, 1:-1, 1:-1]
    strength = ((inner == highest) * inner * _centre_preference()).reshape(len(detail), -1)
    best = np.argpartition(strength, -KEYPOINTS, axis=1)[:, -KEYPOINTS:]
    rows, cols = np.divmod(best, WINDOW_PX - 2)
    return rows + 1, cols + 1, np.take_along_axis(strength, best, axis=1) > 1e-3


@cache
def _blur(sigma_px: float) -> np.ndarray:
    return gaussian_filter1d(np.eye(WINDOW_PX, dtype=np.float32), sigma_px, axis=0)


@cache
def _centre_preference() -> np.ndarray:
    away = np.arange(1, WINDOW_PX - 1) - (WINDOW_PX - 1) / 2
    weights = np.exp(-(away**2) / (2 * CENTRE_PREFERENCE_PX**2)).astype(np.float32)
    return np.outer(weights, weights)


@cache
def _gradient_weights() -> tuple[np.ndarray, np.ndarray]:
    away = np.arange(-PATCH_RADIUS_PX, PATCH_RADIUS_PX + 1, dtype=np.float32)
    bell = np.exp(-(away**2) / (2 * 2.0**2))
    return np.outer(away * bell, bell), np.outer(bell, away * bell)


@cache
def _projections() -> np.ndarray:
    """Random directions, blind to the peak and the slopes that every turned patch has."""
    away = np.arange(-PATCH_RADIUS_PX, PATCH_RADIUS_PX + 1)
    radii = np.add.outer(away**2, away**2)
    common = [radii == square for square in (0, 1, 2, 4, 5, 8, 9)] + list(_gradient_weights())
    # RandomState's stream is frozen across NumPy versions.
    noise = np.random.RandomState(0).standard_normal((128, *radii.shape))
    columns = np.reshape([*common, *noise], (len(common) + 128, -1)).T
    return np.linalg.qr(columns)[0][:, len(common) :].astype(np.float32)
