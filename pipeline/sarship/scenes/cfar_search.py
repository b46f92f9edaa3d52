"""The CFAR's peaks in a strip's open water, and the ships that it would make of them alone."""

import numpy as np

from sarship.scenes import cfar
from sarship.scenes.hulls import Ship, ship_at_peak
from sarship.scenes.strips import Strip, Strips

CO_POL_CAUTION = 1.25  # waves and wind streaks flash in co-pol, and hardly in cross-pol


def thresholds_sd(threshold_sd: float, bands: int) -> list[float]:
    return [threshold_sd * CO_POL_CAUTION, threshold_sd][-bands:]


def peaks_in(
    layout: Strips, strip: Strip, open_water: np.ndarray, deviations: float, share: float
) -> list[cfar.Peak]:
    """`open_water` has a value for each block of the scene."""
    if not (own := layout.blocks_of(open_water, strip)).any():
        return []
    cells = cfar.only_in(strip.cells, own)
    return cfar.find_peaks(cells, layout.cell_m, deviations, layout.own_cells, share)


def cfar_ships(layout: Strips, strips: list[Strip], peaks: list[list[cfar.Peak]]) -> list[Ship]:
    ordered = sorted((peak for own in peaks for peak in own), key=lambda peak: peak.deviations)
    best = {(peak.row, peak.col): peak for peak in ordered}
    return [
        ship_at_peak(layout, strips, peak) | {"score": np.nan, "by_hull": True}
        for peak in best.values()
    ]
