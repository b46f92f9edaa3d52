"""Resamples ships, not chips: a ship's chips are right or wrong together."""

import numpy as np

RESAMPLES = 4000
BLOCK = 250


def resampled_confusions(
    ships: np.ndarray,
    actual: np.ndarray,
    predicted: np.ndarray,
    classes: int,
    resamples: int = RESAMPLES,
) -> np.ndarray:
    """Confusion matrices as (1 + resamples, *leading axes of `predicted`, classes, classes).

    The first is the real one. All of `predicted` sees the same draws, so differences are paired.
    """
    _, ship = np.unique(ships, return_inverse=True)
    count, rows = ship.max() + 1, predicted.reshape(-1, len(actual))
    by_ship = np.zeros((count, len(rows), classes, classes), dtype=np.float32)
    np.add.at(by_ship, (ship, np.arange(len(rows))[:, None], actual, rows), 1)
    by_ship = by_ship.reshape(count, -1)
    rng = np.random.default_rng(0)
    sums = [by_ship.sum(axis=0, keepdims=True)]
    for start in range(0, resamples, BLOCK):
        block = min(BLOCK, resamples - start)
        draws = rng.integers(count, size=(block, count)) + count * np.arange(block)[:, None]
        times_drawn = np.bincount(draws.ravel(), minlength=block * count).reshape(block, count)
        sums.append(times_drawn.astype(np.float32) @ by_ship)
    return np.concatenate(sums).astype(float).reshape(-1, *predicted.shape[:-1], classes, classes)


def interval(scores: np.ndarray) -> tuple[float, float, float]:
    """A score and its 95% interval, from the real value followed by its resamples."""
    low, high = np.quantile(scores[1:], [0.025, 0.975])
    return float(scores[0]), float(low), float(high)
