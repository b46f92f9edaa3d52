"""What can be measured on a chip without learning: its sea, its hull and its smear.

Each polarisation is measured, and so is the dimmer of the two at each pixel, which keeps the
hull and loses the speckle. Distances are in 64ths of the chip's side.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy import ndimage

RINGS = (0, 2, 3.5, 5, 7, 10, 14, 20)
ARMS = (3, 8, 16, 32)
# Where the hull's outline is drawn, from the sea's level (0) to the brightest pixel (1).
LEVELS = (0.3, 0.5, 0.7, 0.92)
NEAR = 6
PIXELS_AT_ONCE = 2**17


def measure(images: np.ndarray) -> np.ndarray:
    """A row for each of `Preprocessing`'s images. What needs a missing polarisation is NaN."""
    step = max(1, PIXELS_AT_ONCE // images[0].size)
    return np.concatenate([_measure(images[i : i + step]) for i in range(0, len(images), step)])


def _measure(images: np.ndarray) -> np.ndarray:
    count, _, side, _ = images.shape
    sea, weights = regions(side)
    missing = np.isnan(images[:, :, 0, 0])
    pixels = np.where(missing[..., None], 0, images.reshape(count, 2, -1)).astype(np.float32)
    level, top = pixels[..., sea].mean(axis=2), pixels.max(axis=2)
    contrast = np.maximum(top - level, 1e-6)
    bands = (pixels - level[..., None]) / contrast[..., None]
    both = np.where(missing.any(axis=1)[:, None], bands.sum(axis=1), bands.min(axis=1))
    flat = np.concatenate([bands, both[:, None]], axis=1).reshape(3 * count, -1)
    rows = np.hstack([flat @ weights, _speckle(flat, sea, side), _hulls(flat, side)])
    rows = rows.reshape(count, 3, -1)
    own = np.dstack([level, np.log(contrast), rows[:, :2]])
    own[missing] = np.nan
    return np.hstack([own.reshape(count, -1), rows[:, 2]]).astype(np.float32)


def _speckle(flat: np.ndarray, sea: np.ndarray, side: int) -> np.ndarray:
    """The sea's spread, its grain down and across, and its skew."""
    waves = flat - flat[:, sea].mean(axis=1, keepdims=True)
    waves *= sea
    power = np.vecdot(waves, waves) + 1e-6
    spread = np.sqrt(power / sea.sum())
    grain = [np.vecdot(waves[:, step:], waves[:, :-step]) / power for step in (side, 1)]
    skew = np.vecdot(waves * waves, waves) / power / spread
    return np.column_stack([np.log(spread + 0.01), *grain, skew])


def _hulls(flat: np.ndarray, side: int) -> np.ndarray:
    """At each level, the area, axes and tilt of the blob at the centre, and how many there are.

    These are scikit-image's region properties, computed for a whole batch at once.
    """
    down, across = distances(side)
    smooth = blur(side) @ flat.reshape(-1, side, side) @ blur(side).T
    bright = (smooth[:, None] > np.array(LEVELS, "f4")[:, None, None]).reshape(-1, side, side)
    # One tall picture, with a dark row between its parts, is the quickest to label.
    count, tall = len(bright), np.pad(bright, ((0, 0), (0, 1), (0, 0))).reshape(-1, side)
    labels, blobs = ndimage.label(tall, np.ones((3, 3)))
    part, pixel = np.divmod(where := np.flatnonzero(tall), (side + 1) * side)
    blob = labels.ravel()[where]
    owner = np.full(blobs + 1, count)
    owner[blob] = part
    central_area = np.bincount(blob, nearness(side)[pixel], blobs + 1)
    most = np.zeros(count + 1)
    np.maximum.at(most, owner, central_area)
    central = (central_area == most[owner])[blob]
    part, y, x = part[central], down[pixel[central]], across[pixel[central]]
    area = np.bincount(part, minlength=count)
    my, mx, yy, xx, xy = (
        np.bincount(part, each, count) / np.maximum(area, 1) for each in (y, x, y * y, x * x, x * y)
    )
    yy, xx, xy = yy - my * my + 1 / 12, xx - mx * mx + 1 / 12, xy - mx * my
    middle, half_gap = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    sizes = np.log([1 + area, middle - half_gap, middle + half_gap, yy, xx])
    others = np.log1p(np.bincount(owner, minlength=count + 1)[:count])
    return np.column_stack([*sizes, np.abs(xy) / np.sqrt(yy * xx), others]).reshape(len(flat), -1)


@cache
def nearness(side: int) -> np.ndarray:
    return np.exp(-np.square(distances(side)).sum(axis=0) / (2 * NEAR**2))


@cache
def distances(side: int) -> np.ndarray:
    return (np.indices((side, side)).reshape(2, -1) - (side - 1) / 2) * 64 / side


@cache
def blur(side: int) -> np.ndarray:
    return ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), 0.8 * side / 64, axis=0)


@cache
def regions(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the sea is, and weights that average rings, and arms along azimuth and range."""
    down, across = np.abs(distances(side))
    radius = np.hypot(down, across)
    masks = [(near <= radius) & (radius < far) for near, far in pairwise(RINGS)]
    for along, beside in ((down, across), (across, down)):
        masks += [(beside < 3) & (near < along) & (along < far) for near, far in pairwise(ARMS)]
    weights = np.array(masks) / np.maximum(np.sum(masks, axis=1, keepdims=True), 1)
    return radius > RINGS[-1], weights.T.astype(np.float32)
