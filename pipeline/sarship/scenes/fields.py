"""Values that vary over a scene, as functions of the row and column of a pixel's centre."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import RegularGridInterpolator

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


def on_grid(rows: np.ndarray, cols: np.ndarray, values: np.ndarray) -> Field:
    """Bilinear within the grid, and linear beyond it."""
    if min(len(rows), len(cols)) < 2:
        raise ValueError("a grid needs two rows and two columns")
    grid = RegularGridInterpolator((rows, cols), values, bounds_error=False, fill_value=None)
    return lambda row, col: grid((row, col))


def constant(value: float) -> Field:
    return lambda row, col: np.full(np.broadcast(row, col).shape, value)
