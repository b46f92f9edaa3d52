"""Finds a strip's ships by the CFAR alone, in open water."""

import numpy as np

from sarship.scenes import cfar
from sarship.scenes.hulls import Ship, ship_at_peak
from sarship.scenes.strips import Strip, Strips

CO_POL_CAUTION = 1.25  # waves and wind streaks flash in co-pol, and hardly in cross-pol


def thresholds_sd(threshold_sd: float, bands: int) -> list[float]:
    return [threshold_sd * CO_POL_CAUTION, threshold_sd][-bands:]


def cfar_ships(
    layout: Strips, strips: list[Strip], searched: np.ndarray, threshold_sd: float
) -> list[Ship]:
    """`searched` says which of the strip's blocks are."""
    peaks = []
    for strip, deviations in zip(strips, thresholds_sd(threshold_sd, len(strips)), strict=True):
        cells = cfar.only_in(strip.cells, searched)
        peaks += cfar.find_peaks(cells, layout.cell_m, deviations, layout.own_cells)
    best = {(peak.row, peak.col): peak for peak in sorted(peaks, key=lambda p: p.deviations)}
    return [
        ship_at_peak(layout, strips, peak) | {"score": np.nan, "by_hull": True}
        for peak in best.values()
    ]
