"""Measures the hull around a bright peak, and drops the peaks that belong to a brighter ship."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from sarship.scenes.cfar import Peak, sea_level, window
from sarship.scenes.strips import Strip, Strips

TOUCHING = np.ones((3, 3), dtype=bool)
HULL_DEVIATIONS = 6
FAINT_SHARE = 0.45  # of a faint ship's contrast in dB
USEFUL_CONTRAST = 0.5
BELOW_PEAK = 10 ** (-20 / 20)  # sidelobes are fainter than this
BLUR_M = 20
MAX_LENGTH_M = 450
SHIP_COLUMNS = [
    *("row", "col", "length_m", "width_m", "axis_down", "axis_across", "score"),
    *("peak_row", "peak_col", "peak_db", "deviations"),
    "by_hull",  # whether the pixels gave its place and size, and not the network
]
Ship = dict[str, Any]


def ship_at_peak(layout: Strips, strips: list[Strip], peak: Peak) -> Ship:
    factor, reach = layout.factor, layout.reach
    row, col = strips[0].top + peak.row * factor + factor // 2, peak.col * factor + factor // 2
    amplitude = layout.amplitude(layout.square(strips, row, col)).astype(np.float32)
    hull = measure_hull(amplitude, layout.scene.pixel_m)
    # Summed over the bands, so that peaks found in either can be ranked together.
    power = (window(amplitude, reach, reach, factor // 2) ** 2).sum(axis=0).max()
    place = {
        "peak_row": row,
        "peak_col": col,
        "row": row + hull["down"],
        "col": col + hull["across"],
    }
    return hull | place | {"peak_db": 10 * math.log10(power), "deviations": peak.deviations}


def measure_hull(square: np.ndarray, pixel_m: tuple[float, float]) -> dict[str, float]:
    """`square` is (bands, rows, columns) of amplitude, with the peak at its centre.

    Gives the hull's centre in pixels from the peak, its size, and its axis as (down, across).
    """
    reach = square.shape[-1] // 2
    near = (slice(max(reach - 2, 0), reach + 3),) * 2
    hull, brightness = np.zeros(square.shape[1:], dtype=bool), np.zeros(square.shape[1:])
    bands = [(band, *sea_level(band[band > 0])) for band in square if band.any()]
    clearest = max(band[near].max() / level for band, level, _ in bands)
    for band, level, spread in bands:
        top = band[near].max()
        # A polarisation in which the ship is faint would add only speckle.
        if top / level >= clearest * USEFUL_CONTRAST:
            halfway = level * (top / level) ** FAINT_SHARE
            hull |= band > max(level + HULL_DEVIATIONS * spread, BELOW_PEAK * top, halfway)
            brightness = np.maximum(brightness, band / level)
    hull[reach, reach] = True
    # A tanker's deck is dark between its bright points.
    bridge = max(1, round(20 / max(pixel_m))) if max(pixel_m) < 30 else 0
    joined = ndimage.binary_dilation(hull, TOUCHING, bridge) if bridge else hull
    parts, _ = ndimage.label(joined, TOUCHING)
    hull &= parts == parts[reach, reach]
    places_m = (np.argwhere(hull) - reach) * pixel_m
    weights = np.log(np.maximum(brightness[hull], 1.01))
    centred = places_m - np.average(places_m, axis=0, weights=weights)
    axes = np.linalg.eigh((centred.T * weights) @ centred)[1][:, ::-1]
    along = places_m @ axes[:, 0]
    beside = np.average(places_m @ axes[:, 1], weights=weights)
    down, across = axes @ [(along.max() + along.min()) / 2, beside] / pixel_m
    length_m = np.clip(np.ptp(along) - BLUR_M, max(pixel_m), max(MAX_LENGTH_M, *pixel_m))
    blur_m = max(BLUR_M, 3 * max(pixel_m))
    # From the spread and not the extent, which a sidelobe would double. A bar's is 1/√12.
    width_m = np.sqrt(
        max(12 * np.average((centred @ axes[:, 1]) ** 2, weights=weights) - blur_m**2, 0)
    )
    return {
        "down": down,
        "across": across,
        "length_m": float(length_m),
        "width_m": float(np.clip(width_m, min(pixel_m), length_m)),
        "axis_down": axes[0, 0],
        "axis_across": axes[1, 0],
    }


def suppress_sidelobes(peaks: pd.DataFrame, pixel_m: tuple[float, float]) -> pd.DataFrame:
    """Drop each peak that lies on a brighter one's hull or sidelobes, or in its glare."""
    peaks = peaks.sort_values(["peak_db", "peak_row", "peak_col"], ascending=False)
    tops = peaks[["peak_row", "peak_col"]].to_numpy(float) * pixel_m
    centres = peaks[["row", "col"]].to_numpy(float) * pixel_m
    axes = peaks[["axis_down", "axis_across"]].to_numpy(float)
    db, length_m = peaks["peak_db"].to_numpy(float), peaks["length_m"].to_numpy(float)
    margin_m, kept = max(50, 2 * max(pixel_m)), np.ones(len(peaks), dtype=bool)
    tree = KDTree(tops)
    for i in range(len(peaks)):
        if not kept[i]:
            continue
        near = np.array(tree.query_ball_point(tops[i], max(3000, 3 * margin_m)))
        near = near[near > i]
        offsets, fainter_db = tops[near] - centres[i], db[i] - db[near]
        along = np.clip(offsets @ axes[i], -length_m[i] / 2, length_m[i] / 2)
        from_hull_m = np.linalg.norm(offsets - along[:, None] * axes[i], axis=1)
        # Sidelobes, and the smear of a rolling ship, run along the image's rows and columns.
        in_line = (np.abs(offsets) < length_m[i] / 2 * np.abs(axes[i]) + margin_m * 0.8).any(axis=1)
        decades = np.log10(np.maximum(from_hull_m, margin_m) / margin_m)
        kept[near] &= ~(
            (from_hull_m < margin_m)
            | (np.linalg.norm(centres[near] - centres[i], axis=1) < max(margin_m, length_m[i] / 4))
            | (in_line & (fainter_db > 3 + 15 * decades))
            | ((from_hull_m < 400) & (fainter_db > 6 + 20 * decades))
        )
    return peaks[kept]
