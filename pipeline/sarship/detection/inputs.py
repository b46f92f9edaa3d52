"""What the network sees: one picture that does not depend on the gain or the polarisations."""

from collections.abc import Sequence

import numpy as np

LEVEL_PX = 8
SEA_PERCENTILE = 20
# An 8-bit picture may have crushed its sea to 0 and 1. This stands in for the noise that it lost.
GREY_FLOOR = 3
CROSS_POL_WEIGHT = 1.5  # waves flash in co-pol, and hardly in cross-pol
MIN_RATIO, MAX_RATIO = 0.25, 200
MIN_WHITE = 5


def sea_amplitude(band: np.ndarray) -> float:
    """The level of the darker parts, from squares that hold no no-data."""
    rows, cols = (n // LEVEL_PX * LEVEL_PX for n in band.shape)
    squares = band[:rows:2, :cols:2].reshape(
        rows // LEVEL_PX, LEVEL_PX // 2, cols // LEVEL_PX, LEVEL_PX // 2
    )
    sums = squares.sum(axis=1, dtype=np.float32).sum(axis=2)
    levels = sums[squares.all(axis=1).all(axis=2)] / (LEVEL_PX // 2) ** 2
    levels = levels if levels.size else band[band > 0]
    return float(np.percentile(levels, SEA_PERCENTILE)) if levels.size else 1.0


def over_sea(bands: Sequence[np.ndarray], levels: Sequence[float]) -> np.ndarray:
    """Amplitude as a multiple of the sea's, from (co-pol then cross-pol, rows, columns).

    No-data, which is 0, becomes 1.
    """
    weights = np.array([1, CROSS_POL_WEIGHT][: len(bands)], np.float32)
    power = sum(
        weight * np.square(np.where(band > 0, band / np.float32(level), 1))
        for weight, band, level in zip(weights / weights.sum(), bands, levels, strict=True)
    )
    return np.sqrt(power, dtype=np.float32)


def white_level(ratio: np.ndarray) -> float:
    """Where an 8-bit picture of this would clip."""
    return float(np.clip(np.percentile(ratio, 99.8), MIN_WHITE, MAX_RATIO))


def channels(ratio: np.ndarray, white: float) -> np.ndarray:
    """A logarithmic picture for faint boats, and a linear one for bright ships."""
    logarithmic = np.log(ratio.clip(MIN_RATIO, MAX_RATIO)) / 2
    return np.stack([logarithmic, 2 * np.minimum(ratio / np.float32(white), 1)])
