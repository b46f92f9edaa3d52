"""Tells a GeoTIFF's radar bands from its masks and angles, and finds their units.

Many exports do not name their bands, so a few rows of each are read. Only radar has speckle.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import rasterio
from rasterio.windows import Window

from sarship.files.rasters import unpacked
from sarship.scenes.fields import Field
from sarship.scenes.providers import LAYER_SUFFIX, is_angle_layer
from sarship.scenes.scene import Band
from sarship.sentinel1 import POLARISATIONS, polarisation_in
from sarship_models.chip import guess_units
from sarship_models.errors import SarshipError

SAMPLE_ROWS, SAMPLE_STEP_PX = 7, 3  # pixels this far apart have speckle of their own
MAX_SMOOTH_CHANGE = 0.003
INCIDENCE_RANGE_DEG = (10, 70)
MIN_COPY_CORRELATION = 0.99
# As power, the sea is never this bright in cross-pol, and seldom this bright in co-pol.
BRIGHTEST_SEA_DB = {"cross-pol": -16, "co-pol": -12.5}
# The median of |ln(a / b)| between pixels is 0.48 in power at 4.4 looks, and 0.24 in amplitude.
MIN_SPECKLE_OF_POWER = 0.33


@dataclass(frozen=True)
class Layer:
    """One band of one file."""

    band: Band
    name: str
    sample: np.ndarray  # of `sample_rows`; no data is NaN
    values: np.ndarray  # those with data, in the file's own number type

    @cached_property
    def level(self) -> float:
        return float(np.median(self.values)) if self.values.size else np.nan

    @cached_property
    def has_speckle(self) -> bool:
        steps = np.abs(self.sample[:, SAMPLE_STEP_PX:] - self.sample[:, :-SAMPLE_STEP_PX])
        steps = steps[np.isfinite(steps)]
        return len(np.unique(self.values)) > 4 and bool(
            np.mean(steps > MAX_SMOOTH_CHANGE * abs(self.level)) > 0.2
        )


def sample_rows(height: int) -> np.ndarray:
    return np.linspace(0, height - 1, SAMPLE_ROWS + 2).astype(int)[1:-1]


def layers_of(image: rasterio.DatasetReader, path: str, stem: str) -> list[Layer]:
    layers = []
    for index, description in zip(image.indexes, image.descriptions, strict=True):
        name = description or ""
        if image.count == 1 and not (polarisation_in(name) or is_angle_layer(name)):
            name = stem
        rows = [
            image.read(index, window=Window(0, r, image.width, 1))
            for r in sample_rows(image.height)
        ]
        stored = unpacked(np.concatenate(rows), image, index)
        sample = stored.astype(np.float32)
        sample[~np.isfinite(sample) | (sample == 0)] = np.nan
        polarisation = "" if "/" in (description or "") else polarisation_in(name).upper()
        layers.append(
            Layer(Band(polarisation, path, index), name, sample, stored[np.isfinite(sample)])
        )
    return layers


def radar_layers(layers: list[Layer], where: str) -> list[Layer]:
    """One or two, co-pol first."""
    named = [each for each in layers if each.band.polarisation and not is_angle_layer(each.name)]
    if named:
        by_polarisation = [
            [each for each in named if each.band.polarisation == p.upper()] for p in POLARISATIONS
        ]
        found = [min(own, key=_preference) for own in by_polarisation if own]
    else:
        speckled = [e for e in layers if e.has_speckle and not LAYER_SUFFIX.search(e.name)]
        found = _without_copies(speckled or layers[:1])
        # The sea is brighter in co-pol.
        found.sort(key=lambda layer: -layer.level)
        names = ["VV", "VH", *[""] * len(found)]
        found = [
            replace(e, band=replace(e.band, polarisation=p))
            for e, p in zip(found, names, strict=False)
        ]
    if len(found) > 2:
        raise SarshipError(
            f"{where} has {len(found)} radar bands, and a scene has one or two. Keep only those, "
            "or name them after their polarisations (VV and VH, or HH and HV)."
        )
    return found


def _preference(layer: Layer) -> tuple[bool, float]:
    """Among forms of one band, dB or sigma0 is the lowest, and counts are below their squares."""
    return guess_units(layer.values) in ("dn", "8bit"), layer.level


def _without_copies(layers: list[Layer]) -> list[Layer]:
    """Without a band that is another in other units, or the ratio of the first two."""
    if len(layers) == 3:
        first, second, third = (layer.sample for layer in layers)
        derived = first / second, second / first, first - second, second - first
        layers = layers[:2] if any(_rise_together(third, each) for each in derived) else layers
    kept: list[Layer] = []
    for layer in sorted(layers, key=_preference):
        if not any(_rise_together(layer.sample, other.sample) for other in kept):
            kept.append(layer)
    return kept


def _rise_together(one: np.ndarray, other: np.ndarray) -> bool:
    both = np.isfinite(one) & np.isfinite(other)
    ranks = [each[both].argsort(kind="stable").argsort() for each in (one, other)]
    return bool(both.sum() > 2 and np.corrcoef(ranks[0], ranks[1])[0, 1] > MIN_COPY_CORRELATION)


def incidence_from(layers: list[Layer], height: int) -> Field | None:
    """The plane through an angle band, if there is one. On land a local angle follows the hills."""
    for layer in layers:
        is_named = is_angle_layer(layer.name)
        if not layer.values.size or not (is_named or not layer.has_speckle):
            continue
        angles = np.degrees(layer.sample) if is_named and layer.level < np.pi / 2 else layer.sample
        if INCIDENCE_RANGE_DEG[0] < np.nanmedian(angles) < INCIDENCE_RANGE_DEG[1]:
            row, col = np.nonzero(np.isfinite(angles))
            return _plane(sample_rows(height)[row], col, angles[row, col])
    return None


def _plane(rows: np.ndarray, cols: np.ndarray, values: np.ndarray) -> Field:
    terms = np.c_[np.ones(len(rows)), rows - rows.mean(), cols - cols.mean()]
    near = np.ones(len(values), dtype=bool)
    for _ in range(5):
        fit = np.linalg.lstsq(terms[near], values[near])[0]
        miss = np.abs(terms @ fit - values)
        near = miss <= max(0.5, np.median(miss))
    return lambda row, col: fit[0] + fit[1] * (row - rows.mean()) + fit[2] * (col - cols.mean())


def power_or_amplitude(radar: list[Layer], is_sea: np.ndarray, where: str) -> str:
    """The units of calibrated, linear values. `is_sea` is in the shape of the samples."""
    layer = radar[-1]
    kind = "cross-pol" if layer.band.polarisation in ("VH", "HV") else "co-pol"
    sea = np.where(is_sea & (layer.sample > 0), layer.sample, np.nan)
    ratios = sea[:, SAMPLE_STEP_PX:] / sea[:, :-SAMPLE_STEP_PX]
    if np.isfinite(ratios).sum() < 100 or 10 * np.log10(np.nanmedian(sea)) < BRIGHTEST_SEA_DB[kind]:
        return "sigma0"
    if kind == "cross-pol":
        return "amplitude"
    if np.nanmedian(np.abs(np.log(ratios))) > MIN_SPECKLE_OF_POWER:
        return "sigma0"
    raise SarshipError(
        f"{where} may hold amplitude, or smoothed power in a strong wind. Give `--units amplitude` "
        "or `--units sigma0`, or put the word `amplitude` or `power` in its name."
    )
