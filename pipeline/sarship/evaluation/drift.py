"""Whether the chips that came since the champion was trained differ from its own.

Wind moves a whole scene's sea by several dB, so scenes, not chips, are the samples. A measure
has drifted when its change is both significant and large enough to matter.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # loads scipy.stats when first used, which takes most of a second

MIN_CHIPS = 20
ALPHA = 0.02  # for each measure
# Column, name, unit, and the least change that matters.
MEASURES = (
    ("co_pol_db", "sea, co-pol", "dB", 1.5),
    ("cross_pol_db", "sea, cross-pol", "dB", 1.5),
    ("co_pol_peak_db", "ship's peak, co-pol", "dB", 2.0),
    ("cross_pol_peak_db", "ship's peak, cross-pol", "dB", 2.0),
    ("length_m", "AIS length", "m", 40.0),
)
LEAST_SHARE_CHANGE = 20.0


@dataclass(frozen=True)
class Shift:
    name: str
    unit: str
    before: float
    after: float
    p: float
    drifted: bool


def measure_drift(before: pd.DataFrame, after: pd.DataFrame) -> list[Shift]:
    """Empty when there are too few new chips to tell."""
    shifts = [
        _shift(
            name, unit, least, ALPHA, *(_by_scene(t, t[column], "median") for t in (before, after))
        )
        for column, name, unit, least in MEASURES
        if min(before[column].count(), after[column].count()) >= MIN_CHIPS
    ]
    if len(after) >= MIN_CHIPS:
        classes = sorted({*before["task_class"], *after["task_class"]})
        for name in classes:
            shares = (
                _by_scene(t, 100 * (t["task_class"] == name), "mean") for t in (before, after)
            )
            alpha = ALPHA / len(classes)
            shifts.append(_shift(f"share of {name}", "%", LEAST_SHARE_CHANGE, alpha, *shares))
    return shifts


def _by_scene(chips: pd.DataFrame, values: pd.Series, how: str) -> tuple[pd.Series, pd.Series]:
    """A value for each scene, and the chips' own. A chip with no scene stands alone."""
    scene = chips["scene"].mask(chips["scene"] == "", chips["pixel_hash"])
    return values.groupby(scene).agg(how).dropna(), values.dropna()


def _shift(
    name: str,
    unit: str,
    least: float,
    alpha: float,
    before: tuple[pd.Series, pd.Series],
    after: tuple[pd.Series, pd.Series],
) -> Shift:
    (old, old_chips), (new, new_chips) = before, after
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # constant values give NaN
        if len(shared := old.index.intersection(new.index)) >= max(3, len(new) / 2):
            # The same scenes again: their wind cancels.
            old, new = old[shared], new[shared]
            p = scipy.stats.ttest_rel(old, new).pvalue
        elif len(old) + len(new) >= 4:
            p = scipy.stats.ttest_ind(old, new).pvalue
        else:
            p = 1.0
        # Small scenes are noisy in ways that a few of them cannot show.
        p = np.nan_to_num(max(p, scipy.stats.mannwhitneyu(old_chips, new_chips).pvalue), nan=1)
    drifted = bool(p <= alpha and abs(new.mean() - old.mean()) >= least)
    return Shift(name, unit, old.mean(), new.mean(), float(p), drifted)
