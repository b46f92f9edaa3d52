"""AIS sizes without torch: the model that reads them alone, and wrong ones made on purpose."""

import numpy as np
import pandas as pd

from sarship.dataset.columns import class_numbers, sizes_m
from sarship_models.chip import has_size
from sarship_models.size_classifier import SizeClassifier

# A model that sees a smaller share of some class's sizes would take any size for a sign of another.
MIN_VISIBLE_SIZE_SHARE = 0.1


def known_size_shares(chips: pd.DataFrame) -> pd.Series:
    return pd.Series(has_size(sizes_m(chips))).groupby(chips["task_class"].to_numpy()).mean()


def fit_size_classifier(train: pd.DataFrame, classes: list[str]) -> SizeClassifier | None:
    sized = train[has_size(sizes_m(train))]
    if sized.empty:
        return None
    labels, ships = class_numbers(sized, classes), sized["ship"].to_numpy()
    return SizeClassifier.fit(sizes_m(sized), labels, ships, len(classes))


def with_wrong_sizes(chips: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """This share of the known sizes is replaced by that of a chip drawn at random."""
    rng, sizes = np.random.default_rng(seed), sizes_m(chips).copy()
    known = np.flatnonzero(has_size(sizes))
    wrong = rng.choice(known, round(share * len(known)), replace=False)
    sizes[wrong] = sizes[rng.choice(known, len(wrong))]
    return chips.assign(length_m=sizes[:, 0], width_m=sizes[:, 1])
